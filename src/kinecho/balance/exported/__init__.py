"""The motion-tracking policies that mjlab and BeyondMimic export, which describe themselves in their ONNX metadata."""
