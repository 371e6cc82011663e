"""What the vendors say of their hands: for a side, the file, the wrist's link, and the tips from the thumb on."""

FINGERS = ("thumb", "index", "middle", "ring", "pinky")
VENDOR_HANDS = {
    "allegro": lambda s: (
        f"allegro_hand/allegro_hand_{s}.urdf",
        "wrist",
        [f"link_{n}.0_tip" for n in ((15, 3, 7, 11) if s == "right" else (15, 11, 7, 3))],
    ),
    "leap": lambda s: (f"leap_hand/leap_hand_{s}.urdf", "base", [f"{f}_tip_head" for f in FINGERS[:4]]),
    "shadow": lambda s: (
        f"shadow_hand/shadow_hand_{s}.urdf",
        "palm",
        [f"{f}tip" for f in ("th", "ff", "mf", "rf", "lf")],
    ),
    "revo2": lambda s: (f"brainco_revo2/revo2_{s}_hand.urdf", f"{s}_base_link", [f"{s}_{f}_tip_link" for f in FINGERS]),
    "inspire": lambda s: (
        f"inspire_hand/inspire_hand_{s}.urdf",
        f"{s[0].upper()}_hand_base_link",
        [f"{s[0].upper()}_{f}_tip" for f in FINGERS],
    ),
    "ability": lambda s: (f"ability_hand/ability_hand_{s}_large.urdf", "base", [f"{f}_anchor" for f in FINGERS]),
}
