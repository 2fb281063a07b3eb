"""What each figure of an evaluation means."""

from typing import NamedTuple


class Column(NamedTuple):
    heading: str
    better: str
    meaning: str
    digits: int = 2


HIGHER = "Higher is better"
LOWER = "Lower is better"
NEAR_ONE = "Nearer to 1 is better"
TABLES = {
    "What is removed, and what is kept": {
        "speckle_left": Column("Speckle left", LOWER, "The texture of even tissue, as a share of the input's"),
        "cyst_kept": Column("Cyst kept", NEAR_ONE, "The share of a small dark target's contrast that stays"),
        "line_kept": Column("Line kept", NEAR_ONE, "The same for a thin bright line"),
        "spot_kept": Column("Spot kept", NEAR_ONE, "The same for a small bright spot"),
        "layers_kept": Column("Layers kept", NEAR_ONE, "The same for the scan's own fascia and muscle"),
        "gaps_kept": Column("Gaps kept", NEAR_ONE, "The share of the dip between close reflectors that stays"),
        "false_spots": Column("False spots", LOWER, "Spots that stand out in even tissue, in 100,000 pixels", 1),
    },
    "Likeness to the truth": {
        "psnr_db": Column("PSNR dB", HIGHER, "Peak signal-to-noise ratio against the reference, ± one deviation"),
        "ssim": Column("SSIM", HIGHER, "Structural similarity to the reference, ± one deviation", 3),
        "snr_db": Column("SNR dB", HIGHER, "The reference's power over that of the error"),
        "mape_percent": Column("MAPE %", LOWER, "The mean absolute error, as a share of the reference", 1),
        "edge_preservation": Column("Edges", NEAR_ONE, "How well its edges correlate with the reference's"),
        "mean_shift": Column("Mean shift", LOWER, "The change in the tissue's brightness, in grey levels"),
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
COLUMNS = {name: column for table in TABLES.values() for name, column in table.items()}
