// The page's own controls for the robot.

export function mount() {}

export function update() {}
