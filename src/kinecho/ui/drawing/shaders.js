// The renderer's programs. Colours are lit in linear light, by the sky, by a lamp at the camera, and by a sun with shadows.

export const BACKGROUND = [0.965, 0.973, 0.984];

const HEAD = `#version 300 es
precision highp float;
precision highp sampler2DShadow;
uniform mat4 clip_from_world, sun_from_world;
uniform vec3 eye, sun, centre, origin;
uniform float opacity, reach;
`;

const PLACED = `${HEAD}
layout(location = 0) in vec3 vertex;
layout(location = 1) in vec3 vertex_normal;
layout(location = 2) in vec3 xyz;
layout(location = 3) in vec4 wxyz;
layout(location = 4) in vec3 scale;
layout(location = 5) in vec3 rgb;
vec3 turned(vec3 v) { return v + 2.0 * cross(wxyz.yzw, cross(wxyz.yzw, v) + wxyz.x * v); }
`;

const SHADED = `${HEAD}
uniform sampler2DShadow shadows;
in vec3 world;
out vec4 pixel;
float sunlit(vec3 point) {
  vec3 at = 0.5 + 0.5 * (sun_from_world * vec4(point, 1.0)).xyz;
  if (any(greaterThan(abs(at - 0.5), vec3(0.5)))) return 1.0;
  vec3 texel = vec3(0.6, 0.3, 0.0) / float(textureSize(shadows, 0).x);
  return 0.5 * (textureLod(shadows, at + texel, 0.0) + textureLod(shadows, at - texel, 0.0));
}
`;

export const PROGRAMS = {
  shadow: [
    `${PLACED} void main() { gl_Position = sun_from_world * vec4(xyz + turned(scale * vertex), 1.0); }`,
    `${HEAD} void main() {}`,
  ],
  solid: [
    `${PLACED}
    out vec3 world, smooth_normal, colour;
    void main() {
      world = xyz + turned(scale * vertex);
      smooth_normal = turned(vertex_normal / scale);
      colour = pow(rgb / 255.0, vec3(2.2));
      gl_Position = clip_from_world * vec4(world, 1.0);
    }`,
    `${SHADED}
    in vec3 smooth_normal, colour;
    void main() {
      vec3 to_eye = normalize(eye - world);
      vec3 face = normalize(cross(dFdx(world), dFdy(world)));
      vec3 normal = normalize(smooth_normal);
      if (!(dot(normal, face) > 0.9)) normal = face; // Near an edge, or on a face that is wound inside out.
      float lit = max(dot(normal, sun), 0.0) * sunlit(world + 0.004 * reach * face);
      float light = 0.27 + 0.09 * normal.z + 0.3 * max(dot(normal, to_eye), 0.0) + 0.4 * lit;
      float shine = 0.07 * lit * pow(max(dot(normal, normalize(sun + to_eye)), 0.0), 24.0);
      pixel = vec4(pow(colour * light + shine + 0.006, vec3(1.0 / 2.2)), opacity);
    }`,
  ],
  floor: [
    `${HEAD}
    out vec3 world;
    void main() {
      vec2 corner = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 2.0 - 1.0;
      world = vec3(centre.xy + 4.0 * reach * corner, -0.0005);
      gl_Position = clip_from_world * vec4(world, 1.0);
    }`,
    `${SHADED}
    const float CELL_M = 0.25;
    void main() {
      vec2 cells = (world.xy + origin.xy) / CELL_M;
      vec2 to_line_px = abs(fract(cells - 0.5) - 0.5) / fwidth(cells);
      float line = 1.0 - min(min(to_line_px.x, to_line_px.y), 1.0);
      vec3 colour = vec3(0.895, 0.912, 0.935) * (1.0 - 0.1 * line) * (0.84 + 0.16 * sunlit(world));
      float far = smoothstep(reach, 4.0 * reach, distance(world.xy, centre.xy));
      pixel = vec4(mix(colour, vec3(${BACKGROUND}), far), 1.0);
    }`,
  ],
};
