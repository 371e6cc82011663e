// The worker behind a `View`. It draws the newest frame from the newest camera, and says how many frames that covered.

import { along, dot } from "./camera.js";
import { BACKGROUND, PROGRAMS } from "./shaders.js";

const ROW = [3, 4, 3, 3]; // xyz, wxyz, scale and colour.
const ROW_BYTES = 52, FAINT = 0.4, SHADOW_PX = 1024;
const SUN = { toward: [-0.168, 0.224, 0.96], right: [0.8, 0.6, 0], up: [-0.576, 0.768, -0.28] };
// With no GPU, drawing takes cores from the robot's control loop. So after a slow frame, it rests for longer still.
const QUICK_MS = 25, REST_PER_WORK = 2, MAX_REST_MS = 1000, POLL_MS = 4;
// Smooth edges cost such a browser half its speed. While its frames keep coming, it draws drafts without them.
const SLOW_MS = 80, FAST_MS = 30, SETTLED_MS = 700, SAMPLES = 4;
let drawsDrafts = false, isFinishing = false, finishing, smoothBuffer;

const meshes = new Map();
let gl, programs, rowBuffer, shadowBuffer, camera, ratio, rests, newest;
let undrawn = 0, isStale = false, isDrawing = false;

onmessage = ({ data }) => {
  if ("rests" in data) ({ rests } = data);
  if (data.canvas) start(data.canvas);
  if (data.camera) ({ camera, ratio } = data);
  if (data.frame) receive(data);
  isStale = true;
  if (gl && camera && newest && !isDrawing) drawWhileStale();
};

function start(canvas) {
  gl = canvas.getContext("webgl2", { antialias: false });
  canvas.addEventListener("webglcontextlost", (event) => event.preventDefault());
  canvas.addEventListener("webglcontextrestored", () => {
    prepare();
    onmessage({ data: {} });
  });
  prepare();
}

function prepare() {
  programs = Object.fromEntries(Object.entries(PROGRAMS).map(([name, sources]) => [name, link(...sources)]));
  for (const mesh of meshes.values()) mesh.array = null;
  rowBuffer = gl.createBuffer();
  smoothBuffer = { frame: gl.createFramebuffer(), colour: gl.createRenderbuffer(), depth: gl.createRenderbuffer() };
  const depths = gl.createTexture();
  gl.bindTexture(gl.TEXTURE_2D, depths);
  gl.texStorage2D(gl.TEXTURE_2D, 1, gl.DEPTH_COMPONENT16, SHADOW_PX, SHADOW_PX);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_COMPARE_MODE, gl.COMPARE_REF_TO_TEXTURE);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
  shadowBuffer = gl.createFramebuffer();
  gl.bindFramebuffer(gl.FRAMEBUFFER, shadowBuffer);
  gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.DEPTH_ATTACHMENT, gl.TEXTURE_2D, depths, 0);
  gl.enable(gl.DEPTH_TEST);
  gl.blendFuncSeparate(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA, gl.ZERO, gl.ONE);
  gl.clearColor(...BACKGROUND, 1);
}

function link(vertexSource, fragmentSource) {
  const program = gl.createProgram();
  for (const [kind, source] of [[gl.VERTEX_SHADER, vertexSource], [gl.FRAGMENT_SHADER, fragmentSource]]) {
    const shader = gl.createShader(kind);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    if (!gl.getShaderParameter(shader, gl.COMPILE_STATUS)) throw new Error(gl.getShaderInfoLog(shader));
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  return program;
}

function receive({ header, frame, start }) {
  let at = start;
  for (const { name, vertices, faces, closed } of header.meshes) {
    meshes.set(name, { closed, vertices: new Float32Array(frame, at, 3 * vertices), faces: new Uint32Array(frame, at + 12 * vertices, 3 * faces) });
    at += 12 * (vertices + faces);
  }
  newest = { ...header, rows: new Float32Array(frame, at) };
  undrawn += 1;
}

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function drawWhileStale() {
  let isDraft;
  isDrawing = true;
  clearTimeout(finishing);
  while (isStale) {
    const began = performance.now(), frames = undrawn;
    isStale = false;
    undrawn = 0;
    isDraft = drawsDrafts && !isFinishing;
    isFinishing = false;
    draw(isDraft);
    const fence = gl.fenceSync(gl.SYNC_GPU_COMMANDS_COMPLETE, 0);
    gl.flush();
    do await sleep(POLL_MS);
    while (gl.getSyncParameter(fence, gl.SYNC_STATUS) === gl.UNSIGNALED);
    drawsDrafts = performance.now() - began > (isDraft ? FAST_MS : SLOW_MS);
    gl.deleteSync(fence);
    if (rests) await sleep(Math.min(REST_PER_WORK * (performance.now() - began - QUICK_MS), MAX_REST_MS));
    postMessage(frames);
  }
  isDrawing = false;
  if (isDraft) finishing = setTimeout(finish, SETTLED_MS);
}

function finish() {
  isFinishing = true;
  onmessage({ data: {} });
}

function bindSmoothBuffer(width, height) {
  const { frame, colour, depth } = smoothBuffer;
  gl.bindFramebuffer(gl.FRAMEBUFFER, frame);
  if (smoothBuffer.width === width && smoothBuffer.height === height) return;
  Object.assign(smoothBuffer, { width, height });
  for (const [buffer, format, slot] of [[colour, gl.RGBA8, gl.COLOR_ATTACHMENT0], [depth, gl.DEPTH_COMPONENT24, gl.DEPTH_ATTACHMENT]]) {
    gl.bindRenderbuffer(gl.RENDERBUFFER, buffer);
    gl.renderbufferStorageMultisample(gl.RENDERBUFFER, SAMPLES, format, width, height);
    gl.framebufferRenderbuffer(gl.FRAMEBUFFER, slot, gl.RENDERBUFFER, buffer);
  }
}

function draw(isDraft) {
  const width = Math.round(ratio * camera.width), height = Math.round(ratio * camera.height);
  if (gl.canvas.width !== width || gl.canvas.height !== height) Object.assign(gl.canvas, { width, height });
  gl.bindBuffer(gl.ARRAY_BUFFER, rowBuffer);
  gl.bufferData(gl.ARRAY_BUFFER, newest.rows, gl.DYNAMIC_DRAW);

  gl.bindFramebuffer(gl.FRAMEBUFFER, shadowBuffer);
  gl.viewport(0, 0, SHADOW_PX, SHADOW_PX);
  gl.clear(gl.DEPTH_BUFFER_BIT);
  use(programs.shadow, 1);
  drawBatches(false);

  if (isDraft) gl.bindFramebuffer(gl.FRAMEBUFFER, null);
  else bindSmoothBuffer(width, height);
  gl.viewport(0, 0, width, height);
  gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
  use(programs.solid, 1);
  drawBatches(false);
  if (newest.view.floor && camera.eye[2] > 0) {
    use(programs.floor, 1);
    gl.disable(gl.CULL_FACE);
    gl.bindVertexArray(null);
    gl.drawArrays(gl.TRIANGLE_STRIP, 0, 4);
  }

  // Faint solids write their depth first, so that only the nearest of their faces is seen.
  use(programs.solid, FAINT);
  gl.colorMask(false, false, false, false);
  drawBatches(true);
  gl.colorMask(true, true, true, true);
  gl.enable(gl.BLEND);
  gl.depthFunc(gl.LEQUAL);
  drawBatches(true);
  gl.disable(gl.BLEND);

  if (isDraft) return;
  gl.bindFramebuffer(gl.DRAW_FRAMEBUFFER, null);
  gl.blitFramebuffer(0, 0, width, height, 0, 0, width, height, gl.COLOR_BUFFER_BIT, gl.NEAREST);
}

function use(program, opacity) {
  const at = (name) => gl.getUniformLocation(program, name);
  const { eye, centre, right, up, forward, distance, focal_px, width, height } = camera;
  const reach = Math.max(distance, 0.6); // Shadows fall within this distance of what is looked at.
  const near = 0.02 * distance, far = 40 * reach;
  const depth = (far + near) / (far - near);
  // A matrix's row that measures along an axis from a point.
  const row = (axis, from, scale, offset = 0) => [...axis.map((x) => scale * x), offset - scale * dot(axis, from)];
  const seen = [
    ...row(right, eye, (2 * focal_px) / width),
    ...row(up, eye, (2 * focal_px) / height),
    ...row(forward, eye, depth, (-2 * far * near) / (far - near)),
    ...row(forward, eye, 1),
  ];
  const sunned = [...row(SUN.right, centre, 1 / reach), ...row(SUN.up, centre, 1 / reach), ...row(SUN.toward, centre, -0.25 / reach), 0, 0, 0, 1];
  gl.useProgram(program);
  gl.uniformMatrix4fv(at("clip_from_world"), true, seen);
  gl.uniformMatrix4fv(at("sun_from_world"), true, sunned);
  for (const [name, vector] of Object.entries({ eye, centre, sun: SUN.toward, origin: newest.origin })) gl.uniform3fv(at(name), vector);
  gl.uniform1f(at("opacity"), opacity);
  gl.uniform1f(at("reach"), reach);
}

function drawBatches(faint) {
  let firstRow = 0;
  for (const batch of newest.batches) {
    if (batch.faint === faint) {
      const mesh = meshes.get(batch.mesh);
      if (mesh.closed) gl.enable(gl.CULL_FACE);
      else gl.disable(gl.CULL_FACE);
      gl.bindVertexArray((mesh.array ??= upload(mesh)));
      gl.bindBuffer(gl.ARRAY_BUFFER, rowBuffer);
      let at = firstRow * ROW_BYTES;
      ROW.forEach((size, index) => {
        gl.vertexAttribPointer(2 + index, size, gl.FLOAT, false, ROW_BYTES, at);
        at += 4 * size;
      });
      gl.drawElementsInstanced(gl.TRIANGLES, mesh.faces.length, gl.UNSIGNED_INT, 0, batch.count);
    }
    firstRow += batch.count;
  }
}

function upload({ vertices, faces }) {
  const array = gl.createVertexArray();
  gl.bindVertexArray(array);
  [vertices, normals(vertices, faces)].forEach((values, location) => {
    gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
    gl.bufferData(gl.ARRAY_BUFFER, values, gl.STATIC_DRAW);
    gl.enableVertexAttribArray(location);
    gl.vertexAttribPointer(location, 3, gl.FLOAT, false, 0, 0);
  });
  ROW.forEach((_, index) => {
    gl.enableVertexAttribArray(2 + index);
    gl.vertexAttribDivisor(2 + index, 1);
  });
  gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, gl.createBuffer());
  gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, faces, gl.STATIC_DRAW);
  return array;
}

// At each vertex, the mean of its faces' normals, weighted by their areas.
function normals(vertices, faces) {
  const sums = new Float32Array(vertices.length);
  const point = (index) => [vertices[3 * index], vertices[3 * index + 1], vertices[3 * index + 2]];
  for (let at = 0; at < faces.length; at += 3) {
    const first = point(faces[at]);
    const a = along(point(faces[at + 1]), first, -1), b = along(point(faces[at + 2]), first, -1);
    const cross = [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
    for (let corner = 0; corner < 3; corner++) {
      for (let axis = 0; axis < 3; axis++) sums[3 * faces[at + corner] + axis] += cross[axis];
    }
  }
  for (let at = 0; at < sums.length; at += 3) {
    const length = Math.hypot(sums[at], sums[at + 1], sums[at + 2]) || 1;
    for (let axis = 0; axis < 3; axis++) sums[at + axis] /= length;
  }
  return sums;
}
