"""Jobs that each make episodes: playing planned motion through a rig, in parallel, into a folder that resumes."""
