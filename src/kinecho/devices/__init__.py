"""One folder a device, holding its codec, driver and emulator."""
