"""Finding and reading the files that a scene names: meshes, textures and height fields."""

import io
import xml.etree.ElementTree as ET
from collections.abc import Collection, Sequence
from pathlib import Path, PurePath

import mujoco
import numpy as np
from PIL import Image

from kinecho.base.errors import InputError
from kinecho.base.files import MIB, read_bytes
from kinecho.kinematics.description import Description
from kinecho.kinematics.formats import mjcf
from kinecho.kinematics.formats.assets import compile_with_meshes, find_mesh
from kinecho.kinematics.formats.meshes import READERS
from kinecho.sim.scenery.furnishing import Asset, asset_users

MAX_ASSET_BYTES = 64 * MIB
"""Of all the files that one scene uses, since each episode carries them."""
MAX_PIXELS = 2**27
"""Of all its textures and height fields."""
_CUBE_KEYS = ("fileright", "fileleft", "fileup", "filedown", "filefront", "fileback")
_UNREAD_PICTURES = (".jpg", ".jpeg", ".bmp", ".gif", ".tga", ".tif", ".tiff", ".webp")
"""MuJoCo reads none of these, so such a file counts as missing."""
_PLAIN = {"builtin": "flat", "rgb1": "1 1 1", "rgb2": "1 1 1", "width": "1", "height": "1"}


class MissingFilesError(InputError):
    """A scene lacks meshes or height fields."""

    shapes: Sequence[str] = ()
    """The names of the shapes that need them."""


class AssetFiles:
    """Gives each file that a scene's XML names a short name of its own, and remembers where the file is."""

    def __init__(self, description: Description) -> None:
        self._place = description.place
        self._folder = description.folder
        self._homes = list(dict.fromkeys(path.parent for path in description.included))
        self._found: dict[str, Path] = {}
        self._missing: dict[str, str] = {}
        """What the scene called each file that is not there."""
        self.lost_textures: list[str] = []

    def locate(self, root: ET.Element) -> None:
        """Put the short names into one model's XML."""
        for mesh, name in mjcf.mesh_names(root).items():
            self._rename(mesh, "file", find_mesh(name, self._folder))
        settings = {key: value for compiler in root.findall("compiler") for key, value in compiler.items()}
        for tag, folder_key in (("texture", "texturedir"), ("hfield", "meshdir")):
            folder = settings.get(folder_key, settings.get("assetdir", ""))
            for element in root.findall(f"asset/{tag}"):
                given = {key: element.attrib[key] for key in filter(element.get, ("file", *_CUBE_KEYS))}
                paths = {key: self._find(folder, name) for key, name in given.items()}
                for key, path in paths.items():
                    self._rename(element, key, path)
                if tag == "texture" and None in paths.values():
                    self.lost_textures += [given[key] for key, path in paths.items() if path is None]
                    element.attrib = {"name": element.get("name", ""), "type": element.get("type", "cube"), **_PLAIN}

    def read(self, spec: mujoco.MjSpec) -> tuple[dict[str, Asset], list[str]]:
        """Return the files that a spec uses by their short names, and the meshes that enclose no volume.

        The spec is compiled, so that a mesh which MuJoCo cannot read is found and converted.
        """
        keys = {item: PurePath(item.file).name for item in asset_users(spec) if item.file}
        faces = {texture: [PurePath(file).name for file in texture.cubefiles] for texture in spec.textures}
        used = {*keys.values(), *(key for six in faces.values() for key in six)} - {""}
        self._check_present(spec, used)
        self._check_size(used)
        assets = {key: Asset(PurePath(key).suffix, self._content(key)) for key in sorted(used)}
        self._check_pixels(spec, assets)
        for item, key in keys.items():
            item.file = str(self._found[key])
        for texture, six in faces.items():
            texture.cubefiles = [key and str(self._found[key]) for key in six]
        compile_with_meshes(spec, np.eye(3), in_colour=False)
        for item, key in keys.items():
            if not item.file:
                assets[key] = _as_msh(item)
        shell = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
        return assets, [mesh.name for mesh in spec.meshes if mesh.inertia == shell]

    def _find(self, folder: str, name: str) -> Path | None:
        """MuJoCo looks beside the scene's own file, and then beside the included file that names it."""
        if self._folder is None or PurePath(name).suffix.lower() in _UNREAD_PICTURES:
            return None
        places = [self._folder / folder / name, *(home / sub / name for home in self._homes for sub in ("", folder))]
        return next(filter(Path.is_file, places), None)

    def _rename(self, element: ET.Element, key: str, path: Path | None) -> None:
        given = element.attrib[key]
        short = f"{len(self._found) + len(self._missing)}{PurePath(given).suffix.lower()}"
        if key == "file":
            element.set("name", element.get("name", PurePath(given).stem))
        element.set(key, short)
        if path is None:
            self._missing[short] = f"{element.tag} {given!r}"
        else:
            self._found[short] = path

    def _check_present(self, spec: mujoco.MjSpec, used: Collection[str]) -> None:
        lost = [key for key in self._missing if key in used]
        if not lost:
            return
        first = self._missing[lost[0]]
        more = f", and {len(lost) - 1} more" if len(lost) > 1 else ""
        cause = f"its {first} is missing{more}"
        assets = {item.name for item in (*spec.meshes, *spec.hfields) if PurePath(item.file).name in lost}
        shapes = [geom.name for geom in spec.geoms if geom.meshname in assets or geom.hfieldname in assets]
        cure = f"Copy the scene's whole folder, or list {shapes[0]!r} in scene.leave_out."
        if first.startswith("mesh") and PurePath(lost[0]).suffix not in READERS:
            cause = f"its {first} is in a format that is not read"
            cure = f"Convert it to one of {', '.join(READERS)}."
        error = MissingFilesError(self._place, cause, cure)
        error.shapes = shapes
        raise error

    def _check_size(self, used: Collection[str]) -> None:
        sizes = {self._found[key]: self._found[key].stat().st_size for key in used}
        total = sum(sizes[self._found[key]] for key in used)
        if total > MAX_ASSET_BYTES:
            cause = f"its meshes and textures take {total / MIB:.0f} MiB, over the limit of {MAX_ASSET_BYTES // MIB}"
            raise InputError(self._place, cause, f"Shrink the largest, which is {max(sizes, key=sizes.__getitem__)}.")

    def _content(self, key: str) -> bytes:
        return read_bytes(self._found[key], max_bytes=MAX_ASSET_BYTES)

    def _check_pixels(self, spec: mujoco.MjSpec, assets: dict[str, Asset]) -> None:
        """A small file, or one line of XML, can ask for a picture that fills the memory."""
        pixels = sum(field.nrow * field.ncol for field in spec.hfields)
        for texture in spec.textures:
            is_flat = texture.type == mujoco.mjtTexture.mjTEXTURE_2D
            pixels += texture.width * (texture.height if is_flat else 6 * texture.width)
        for key, asset in assets.items():
            if asset.suffix == ".png":
                try:
                    width, height = Image.open(io.BytesIO(asset.content)).size
                except (OSError, ValueError, Image.DecompressionBombError):
                    cause = "this picture is damaged, or far too large"
                    raise InputError(self._found[key], cause, "Export it again as a PNG.") from None
                pixels += width * height
        if pixels > MAX_PIXELS:
            cause = f"its textures and height fields have {pixels:,} pixels, over the limit of {MAX_PIXELS:,}"
            raise InputError(self._place, cause, "Make the largest smaller.")


def _as_msh(mesh: mujoco.MjsMesh) -> Asset:
    """MuJoCo's own format is the counts of vertices, normals, texture coordinates and faces, and then those."""
    vertices = np.array(mesh.uservert, "<f4")
    faces = np.array(mesh.userface, "<i4")
    counts = np.array([len(vertices) // 3, 0, 0, len(faces) // 3], "<i4")
    return Asset(".msh", counts.tobytes() + vertices.tobytes() + faces.tobytes())
