// A camera that orbits a point, with z up.

const FOV_RAD = 0.7, MIN_ASPECT = 1.35, MAX_PITCH_RAD = 1.55, NEAREST_M = 0.05, FARTHEST_M = 50;

export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const along = (point, direction, distance) => point.map((x, i) => x + direction[i] * distance);
const clamp = (x, least, most) => Math.min(Math.max(x, least), most);

export class Camera {
  centre = [0, 0, 0];
  distance = 1;
  yaw = 0;
  pitch = 0;

  place(eye, centre) {
    const [x, y, z] = along(centre, eye, -1);
    this.centre = centre;
    this.distance = Math.hypot(x, y, z);
    this.yaw = Math.atan2(y, x);
    this.pitch = Math.atan2(-z, Math.hypot(x, y));
  }

  orbit(yaw, pitch) {
    this.yaw += yaw;
    this.pitch = clamp(this.pitch + pitch, -MAX_PITCH_RAD, MAX_PITCH_RAD);
  }

  zoom(factor) {
    this.distance = clamp(this.distance * factor, NEAREST_M, FARTHEST_M);
  }

  // Its place and axes in the world, for a picture of this size. A narrow picture sees as wide as a broad one does.
  frame(width, height) {
    const { cos, sin, tan } = Math, { yaw, pitch, centre, distance } = this;
    const forward = [cos(pitch) * cos(yaw), cos(pitch) * sin(yaw), -sin(pitch)];
    const focal_px = Math.min(height, width / MIN_ASPECT) / (2 * tan(FOV_RAD / 2));
    return {
      forward,
      right: [sin(yaw), -cos(yaw), 0],
      up: [sin(pitch) * cos(yaw), sin(pitch) * sin(yaw), cos(pitch)],
      eye: along(centre, forward, -distance),
      metres_per_px: distance / focal_px,
      centre, distance, focal_px, width, height,
    };
  }
}
