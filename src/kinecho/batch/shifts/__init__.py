"""`retarget --rig` for recordings of a person at work: placed, planned cycle by cycle, and played into episodes."""
