"""Names the formats that hold scans, or may, and that we do not read. A batch must not pass over those as no scans."""

import re
from pathlib import Path

from .contract import CONVERT, OtherFormatError
from .kinds import GZIP_START

_UNPACK = "unpack it, and give what comes out"
_SAVE_ARRAY = "save the scan in it as .npy, in the shape (frame, down, across)"
_EXPORT = "export it as DICOM or as a video, with the scanner's own software"
_SAVE_AS_ONE = "save it as one .mha, .nrrd or .nii.gz file"

# The first pattern that matches a file's first bytes gives what it is, and the remedy.
_BY_CONTENT = {
    rb".{4}ftyp(he[iv][cxms]|m[is]f1|avi[fs])": ("a HEIF or AVIF image", CONVERT),
    rb"RIFF.{4}WEBP": ("a WebP image", CONVERT),
    rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51": ("a JPEG 2000 image", CONVERT),
    rb"\0\0\0\x0cJXL ": ("a JPEG XL image", CONVERT),
    rb"\xff\xd8\xff\xf7": ("a JPEG-LS image", CONVERT),
    rb"P[256]\s+(#[^\n]*\s+)*\d+\s+\d+\s": ("a PGM or PPM image", CONVERT),
    rb"FLV\x01": ("a Flash video", CONVERT),
    rb"OggS.{24}\x80theora|OggS.{24}fishead": ("an Ogg video", CONVERT),
    rb"YUV4MPEG2 ": ("a Y4M video", CONVERT),
    rb"\x06\x0e\x2b\x34\x02\x05\x01\x01": ("an MXF video", CONVERT),
    rb"PK\x03\x04.{26}[^\0]*?\.npy": ("an .npz archive of arrays", _SAVE_ARRAY),
    rb"MATLAB \d\.\d MAT-file": ("a MATLAB file", _SAVE_ARRAY),
    rb"\x89HDF\r\n": ("an HDF5 file", _SAVE_ARRAY),
    rb"KRETZFILE": ("a Kretz volume", _EXPORT),
    rb".{344}ni1\0|.{4}ni2\0": ("the header of a NIfTI pair", _SAVE_AS_ONE),
    rb"PK\x03\x04": ("a zip archive", _UNPACK),
    rb".{257}ustar": ("a tar archive", _UNPACK),
    rb"7z\xbc\xaf": ("a 7z archive", _UNPACK),
    rb"Rar!\x1a\x07": ("a RAR archive", _UNPACK),
    GZIP_START + rb"|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|\x89LZO": ("a compressed archive", _UNPACK),
}
# For formats that have no first bytes of their own.
_BY_ENDING = {
    **dict.fromkeys((".raw", ".zraw", ".img", ".yuv"), ("pixels without a header", _SAVE_AS_ONE)),
    **dict.fromkeys(
        (".rf", ".b8", ".b32", ".bpr", ".tvd", ".vol", ".4dv", ".mvl", ".rdb", ".bmode", ".bimg", ".oem"),
        ("in a scanner's own format", _EXPORT),
    ),
    **dict.fromkeys((".dv", ".ivf", ".rm", ".nut"), ("a kind of video", CONVERT)),
    **dict.fromkeys((".tga", ".pcx", ".jxl", ".exr"), ("a kind of image", CONVERT)),
    ".iso": ("the archive of a disc", _UNPACK),
}
# Documents and programs that are archives within, or that are often compressed.
_NO_SCANS = (".docx", ".xlsx", ".xlsm", ".pptx", ".odt", ".ods", ".odp", ".pages", ".numbers", ".key", ".epub", ".jar")
_TEXTS = (".txt", ".csv", ".tsv", ".json", ".xml", ".log")


def refuse_by_content(path: Path, start: bytes) -> None:
    """Before any reader tries, as FFmpeg would misread some."""
    is_compressed_text = start.startswith(GZIP_START) and Path(path.stem).suffix.lower() in _TEXTS
    if path.suffix.lower() in _NO_SCANS or is_compressed_text:
        return
    for pattern, (what, remedy) in _BY_CONTENT.items():
        if re.match(pattern, start, re.DOTALL):
            raise _refusal(path, what, remedy)


def refuse_by_ending(path: Path) -> None:
    """For a file that no reader knows."""
    if known := _BY_ENDING.get(path.suffix.lower()):
        raise _refusal(path, *known)


def _refusal(path: Path, what: str, remedy: str) -> OtherFormatError:
    return OtherFormatError(f"{path} is {what}, which unspeckle does not read", remedy)
