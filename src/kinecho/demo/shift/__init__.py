"""A scripted shift: a person who puts cubes in a box at their own pace, with no robot in sight."""
