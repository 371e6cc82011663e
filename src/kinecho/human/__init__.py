"""A person: samples from trackers, recorded clips, and calibration."""
