"""Small inputs, made on the spot."""

from fractions import Fraction
from itertools import pairwise

import av
import numpy as np
from pydicom import Dataset, uid
from running import need_module

from unspeckle.engines.settings import Settings
from unspeckle.stream.files import open_recording
from unspeckle.stream.files.kinds import suffix_of
from unspeckle.stream.simulation.anatomy import Tissue, random_tissue
from unspeckle.stream.simulation.probe import Probe
from unspeckle.stream.simulation.scanner import Processing, scan
from unspeckle.tools.replay.job import Replayer, ReplaySettings


def speckled(height=96, width=128, seed=0):
    """A scan of even tissue."""
    return scan(np.random.default_rng(seed), Tissue.even(height, width), Probe(1, 2), Processing()).speckled


def anatomy(height=192, width=256, seed=0):
    rng = np.random.default_rng(seed)
    return scan(rng, random_tissue(rng, height, width), Probe(1, 2), Processing())


def save_video(
    path,
    frames,
    codec="libx264",
    pix_fmt="yuv420p",
    times_ms=None,
    rotation=0,
    audio=False,
    mirrored=False,
    crf=5,
    **options,
):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, 25, {"crf": str(crf), "preset": "veryfast"} if codec == "libx264" else {})
        context = stream.codec_context
        context.height, context.width = frames[0].shape[:2]
        context.pix_fmt = pix_fmt
        tick = context.time_base = Fraction(1, 1000 if times_ms else 25)
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        sound = container.add_stream("aac", 8000, layout="mono") if audio else None
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels if pixels.ndim == 3 else np.dstack([pixels] * 3), "rgb24")
            frame.pts, frame.time_base = times_ms[index] if times_ms else index, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
        if sound:
            tone = np.sin(np.arange(320 * len(frames), dtype=np.float32) / 3)[None] / 2
            block = av.AudioFrame.from_ndarray(tone, "fltp", "mono")
            block.sample_rate, block.pts = 8000, 0
            container.mux(sound.encode(block) + sound.encode(None))
    return path


def dicom(frames, photometric="MONOCHROME2", syntax=uid.ExplicitVRLittleEndian, **tags):
    """A valid ultrasound object. A tag given as None is left out."""
    frames, scan = np.asarray(frames), Dataset()
    scan.set_pixel_data(frames if len(frames) > 1 else frames[0], photometric, 8 * frames.itemsize)
    scan.file_meta.TransferSyntaxUID = syntax
    usual = {"Modality": "US", "PatientName": "Test^Phantom", "PatientID": "PHANTOM1", "StudyInstanceUID": "1.2.3"}
    usual |= {"SeriesInstanceUID": "1.2.3.4", "ImageType": ["ORIGINAL", "PRIMARY", "ABDOMINAL", "0001"]}
    usual["SOPClassUID"] = uid.UltrasoundMultiFrameImageStorage if len(frames) > 1 else uid.UltrasoundImageStorage
    for keyword, value in (usual | tags).items():
        scan.pop(keyword, None) if value is None else setattr(scan, keyword, value)
    scan.preamble = bytes(128)
    return scan


def frames_of(path):
    return [picture.pixels for picture in open_recording(path).pictures()]


def replayed(source, output, engine="none", **options):
    order = ReplaySettings(Settings(engine), **options)
    Replayer(order).to_file(order.open(source), output, suffix_of(output))
    return output


def save_coded(path, frames, codec, pixel_format, options, rate=25):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate, options, width=frames[0].shape[1], height=len(frames[0]))
        stream.codec_context.pix_fmt = pixel_format
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        container.mux(stream.encode())
    return path


def _onnx():
    need_module("onnx")
    import onnx

    return onnx


def node(*arguments, **attributes):
    return _onnx().helper.make_node(*arguments, **attributes)


def save_network(path, nodes, constants=None, channels=1):
    """An ONNX engine from `image` to `out`."""
    onnx = _onnx()
    shape = [1, channels, "h", "w"]
    image, out = (onnx.helper.make_tensor_value_info(end, onnx.TensorProto.FLOAT, shape) for end in ("image", "out"))
    return _save_graph(path, nodes, [image], [out], constants or {})


def save_network_with_memory(path, to_cells=None):
    """Its estimate is the image, and its gates are all 1. `to_cells` is the node that gives them their shape."""
    onnx = _onnx()
    to_cells = to_cells or node("AveragePool", ["past"], ["cells"], kernel_shape=[8, 8], strides=[8, 8])
    nodes = [node("Identity", ["image"], ["despeckled"]), to_cells, node("Max", ["cells", "one"], ["gates"])]
    shapes = {
        "image": [1, 1, "h", "w"],
        "past": [1, 2, "h", "w"],
        "despeckled": [1, 1, "h", "w"],
        "gates": [1, 2, "r", "c"],
    }
    ends = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in shapes.items()]
    return _save_graph(path, nodes, ends[:2], ends[2:], {"one": np.float32(1)})


def _save_graph(path, nodes, inputs, outputs, constants):
    onnx = _onnx()
    weights = [onnx.numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    graph = onnx.helper.make_graph(nodes, "test", inputs, outputs, weights)
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 18)], ir_version=10), path)
    return path


def save_halving_network(path):
    return save_network(path, [node("Mul", ["image", "half"], ["out"])], {"half": np.float32(0.5)})


def save_slow_network(path, layers=12, width=96):
    """Leaves the picture as it is, at great cost."""
    widths, names = [1, *[width] * layers, 1], ["image", *map(str, range(layers)), "nothing"]
    nodes = [node("Conv", [a, f"w{b}"], [b], pads=[1] * 4) for a, b in pairwise(names)]
    weights = {
        f"w{name}": np.full((b, a, 3, 3), 1e-4, np.float32)
        for name, (a, b) in zip(names[1:], pairwise(widths), strict=True)
    }
    return save_network(path, [*nodes, node("Max", ["image", "nothing"], ["out"])], weights)


def difference(one, other):
    return np.abs(np.asarray(one, float) - np.asarray(other, float))
