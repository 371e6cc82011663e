"""The limits on a clip's `findings`, which say how sure a motion from video is."""

VIDEO_LIMITS = {
    "left_out_pct": (10.0, "{:.0f}% of the person's time in the video is left out, since {subject}"),
    "camera_deg": (4.0, "the camera moves by {:.0f} degrees"),
    "views_apart_cm": (12.0, "{subject} is {:.0f} cm from the other views, as with a poor calibration"),
    "unlike_views_deg": (30.0, "the limbs are {:.0f} degrees from how every view looks, as with a wrong calibration"),
    "bridged_pct": (10.0, "the person is lost or half hidden in {:.0f}% of the frames"),
    "hidden_pct": (25.0, "{:.0f}% of the limbs' joints are hidden"),
    "unsure_deg": (18.0, "one view leaves the limbs unsure by {:.0f} degrees"),
    "unplanted_s": (1.5, "no foot stands on the floor for {:.1f} s, and one view needs that to tell the person's path"),
}
