"""What each figure of an evaluation means."""

from typing import NamedTuple


class Column(NamedTuple):
    heading: str
    better: str
    meaning: str
    digits: int = 2

    def text(self, value: float | None) -> str:
        return "" if value is None else f"{value:z.{self.digits}f}".replace("-", "−")


HIGHER = "Higher is better"
LOWER = "Lower is better"
NEAR_ONE = "Nearer to 1 is better"
NEAR_ZERO = "Nearer to 0 is better"

_SPECKLE = Column("Speckle left", LOWER, "The texture of even tissue, as a share of the input's")
_TEXTURE = Column(
    "Texture left", LOWER, "The share that stays of the fine texture in all tissue, fine anatomy included"
)
_OVER_BLUR = Column(
    "Over blur",
    HIGHER,
    "The share of small targets' contrast that stays, less that of a blur that leaves as much speckle",
)
_TIME = Column("ms", LOWER, "The median time for one frame. A still takes longer than a cine's frame", 1)

# The tables are narrow enough for a phone or a sheet of paper.
Tables = dict[str, dict[str, Column]]
STILLS: Tables = {
    "What is removed, and what is kept": {
        "speckle_left": _SPECKLE,
        "cyst_kept": Column("Cyst kept", NEAR_ONE, "The share of a small dark target's contrast that stays"),
        "line_kept": Column("Line kept", NEAR_ONE, "The share of a thin bright line's contrast that stays"),
        "spot_kept": Column("Spot kept", NEAR_ONE, "The share of a small bright spot's contrast that stays"),
        "detail_over_blur": _OVER_BLUR,
        "latency_ms": _TIME,
    },
    "What else changes": {
        "texture_left": _TEXTURE,
        "layers_kept": Column("Layers kept", NEAR_ONE, "The share of the contrast of fascia and muscle that stays"),
        "gaps_kept": Column("Gaps kept", NEAR_ONE, "The share of the dip between close reflectors that stays"),
        "false_spots": Column("False spots", LOWER, "Spots that stand out in even tissue, in 100,000 pixels", 1),
        "mean_shift": Column("Mean shift", LOWER, "The change in the tissue's brightness, in grey levels"),
    },
    "Likeness to the truth": {
        "psnr_db": Column("PSNR dB", HIGHER, "Peak signal-to-noise ratio against the reference, ± one deviation"),
        "ssim": Column("SSIM", HIGHER, "Structural similarity to the reference, ± one deviation", 3),
        "snr_db": Column("SNR dB", HIGHER, "The reference's power over that of the error"),
        "mape_percent": Column("MAPE %", LOWER, "The mean absolute error, as a share of the reference", 1),
        "edge_preservation": Column("Edges", NEAR_ONE, "How well its edges correlate with the reference's"),
    },
    "Sharpness and contrast": {
        "point_width_px": Column("Point px", LOWER, "The width of a wire's echo"),
        "edge_width_px": Column("Edge px", LOWER, "The width of a step between two tissues"),
        "enl": Column("ENL", HIGHER, "Equivalent number of looks: how smooth even tissue is. Blur raises it", 0),
        "cnr": Column("CNR", HIGHER, "A lesion's contrast over the noise. Blur raises it"),
        "gcnr": Column("gCNR", HIGHER, "How far a lesion's greys are apart from those around it, from 0 to 1"),
        "sdme_db": Column("SDME dB", "Neither way is better", "A measure of local contrast that one paper reports", 1),
    },
}
CINES: Tables = {
    "From frame to frame": {
        "speckle_left": _SPECKLE,
        "texture_left": _TEXTURE,
        "boiling_left": Column(
            "Boiling left", LOWER, "The share that stays of the change that motion does not explain"
        ),
        "lag_frames": Column("Lag, frames", NEAR_ZERO, "How late a new cyst shows. A delay of one frame gives 1"),
        "ghost": Column("Ghost", NEAR_ZERO, "The share of a fast line's contrast that stays where it has just been"),
        "latency_ms": _TIME,
    },
    "What is kept of targets": {
        "riding_kept": Column("Riding cyst", NEAR_ONE, "The share that stays of a cyst that moves with the tissue"),
        "fast_kept": Column("Fast line", NEAR_ONE, "The share that stays of a thin line that moves 9 px in a frame"),
        "sudden_kept": Column("Sudden cyst", NEAR_ONE, "The share of a new cyst that shows in its very first frame"),
        "detail_over_blur": _OVER_BLUR,
    },
}
AREA = Column("Area, px", "Neither way is better", "The outline's size, less any graphics on it", 0)
FINDINGS = {
    "grey_change": Column("Grey change", NEAR_ZERO, "The change of the mean inside the outline, in grey levels"),
    "contrast_kept": Column("Contrast kept", NEAR_ONE, "The share that stays of its contrast with the tissue around"),
    "border_shift_px": Column("Border out, px", NEAR_ZERO, "How far its border moves outwards, on average"),
    "border_moved_px": Column("Border most, px", LOWER, "The furthest that any stretch of its border moves"),
    "sharpness_kept": Column("Slope kept", NEAR_ONE, "The share that stays of its border's sharpness"),
    "foci_kept": Column(
        "Foci kept",
        NEAR_ONE,
        "The share that stays of its three brightest peaks. Where those are only speckle, they are meant to fade",
    ),
}
COLUMNS = {name: column for table in (*STILLS.values(), *CINES.values(), FINDINGS) for name, column in table.items()}
