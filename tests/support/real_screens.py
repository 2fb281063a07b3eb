"""Model-labelled boxes on real screens that no network was trained on, and the forms in which users have them."""

from dataclasses import dataclass

import cv2
import numpy as np

from unspeckle.stream.files import open_recording

TISSUE, FURNITURE, STRIP = 1, 2, 3
_VOLUSON = [(0, 0, 100, 9), (0, 15, 1, 38)]
_TELEMED = [(0, 0, 100, 6), (0, 0, 13, 100), (88, 0, 100, 100)]
_SONOSITE = [(42, 7, 74, 12), (44, 56, 74, 87)], [(0, 0, 38, 100), (80, 0, 100, 100), (0, 91, 100, 100)]
# For each file, boxes of tissue without graphics, of furniture, and of strips, on its first frame.
# Each is left, top, right and bottom, in percent.
BOXES = {
    "hard/busbra-benign_0847-s.png": ([(1, 45, 99, 73), (60, 10, 99, 45)], [(0, 0, 100, 7), (0, 93, 100, 100)]),
    "hard/busbra-benign_0879-l.png": ([(16, 2, 87, 52), (16, 63, 87, 82)], [(0, 0, 9, 100), (91, 0, 100, 100)]),
    "hard/busbra-benign_0886-s.png": ([(1, 19, 99, 78)], [(0, 0, 100, 15), (0, 85, 100, 100)]),
    "hard/busbra-benign_0889-r.png": ([(11, 2, 84, 22), (11, 38, 84, 90)], [(0, 0, 7, 100), (87, 11, 89, 22)]),
    "hard/busbra-benign_0912-r.png": ([(2, 16, 98, 43), (20, 52, 98, 70)], []),
    "hard/busbra-benign_0924-l.png": ([(15, 50, 88, 80), (15, 2, 88, 13)], [(0, 0, 8, 100), (92, 0, 100, 100)]),
    "hard/muscle-005.png": ([(20, 8, 80, 99)], [(0, 0, 17, 100), (83, 0, 100, 100), (0, 0, 100, 5)]),
    "hard/muscle-013.png": ([(8, 13, 75, 85)], [(0, 0, 4, 100), (0, 90, 100, 100)]),
    "hard/muscle-031.png": ([(21, 13, 77, 80)], [(0, 0, 100, 9), (0, 0, 4, 100)]),
    "hard/muscle-301.png": ([(19, 14, 84, 97)], _TELEMED),
    "hard/muscle-451.png": ([(19, 14, 84, 97)], _TELEMED),
    "hard/plus-bk-screen-wires.igs.mha": ([(40, 23, 78, 29)], [(0, 0, 100, 14), (0, 0, 22, 100)]),
    "hard/plus-spine-phantom-freehand.igs.mha": ([(24, 3, 76, 60)], [(0, 0, 21, 100), (79, 0, 100, 100)]),
    "hard/voluson-fetal-3vv.png": ([(8, 12, 84, 99)], _VOLUSON),
    "hard/voluson-fetal-brain-cb.png": ([(20, 12, 80, 99), (5, 45, 95, 83)], _VOLUSON),
    "hard/voluson-fetal-kidneys.png": ([(20, 12, 80, 99), (5, 40, 95, 99)], _VOLUSON),
    "hard/voluson-fetal-profile.png": ([(32, 14, 68, 99), (12, 45, 88, 90)], _VOLUSON),
    "hard/voluson-fetal-spine-sagittal.png": ([(34, 12, 66, 99), (15, 55, 85, 95)], _VOLUSON),
    "screens/butterfly-axial-lateral-resolution-2020.png": ([(33, 9, 67, 96)], [(0, 0, 29, 100), (71, 0, 100, 100)]),
    "screens/clarius-axial-lateral-resolution-2020.png": ([(28, 19, 72, 81)], [(0, 0, 25, 100), (0, 0, 100, 15)]),
    "screens/clarius-carotid-doppler.png": ([(1, 25, 90, 30), (1, 64, 90, 75)], [(0, 0, 100, 21), (0, 79, 100, 100)]),
    "screens/interson-image-annotation.png": ([(31, 9, 66, 20), (35, 58, 66, 93)], [(72, 0, 100, 100)]),
    "screens/interson-phantom.png": ([(31, 64, 67, 97)], [(0, 0, 28, 100), (72, 0, 100, 100)]),
    "screens/sonoque-axial-lateral-resolution-2020.png": ([(19, 18, 81, 96)], [(0, 0, 16, 100), (85, 0, 100, 100)]),
    "screens/sonosite-anon-eye1.png": _SONOSITE,
    "moving/artery-colour-doppler-ge.mov": ([(46, 12, 73, 79), (9, 12, 46, 25)], [(0, 0, 100, 8), (81, 0, 100, 100)]),
    "moving/artery-duplex-spectral-ge.mov": (
        [(29, 13, 37, 52), (48, 11, 52, 52)],
        [(0, 0, 100, 7), (0, 0, 20, 56), (62, 0, 100, 56)],
        [(3, 60, 72, 96)],
    ),
    "moving/glove-phantom-convex.mp4": ([(38, 14, 62, 92), (18, 50, 82, 84)], [(0, 0, 15, 25), (85, 0, 100, 25)]),
    "moving/heart-a3c-echotracker.mp4": ([(43, 2, 59, 97), (25, 45, 75, 94)], [(0, 0, 20, 25), (80, 0, 100, 25)]),
    "moving/heart-tee-mitral.mp4": ([(45, 25, 55, 92), (30, 58, 70, 82)], [(0, 0, 15, 100), (88, 0, 100, 100)]),
    "cines/BoneUltrasound_L14.igs.mha": ([(23, 1, 77, 90)], [(0, 0, 20, 100), (80, 0, 100, 100)]),
    "cines/clarius-ocular-short.mp4": ([(28, 58, 72, 88), (66, 12, 76, 42)], [(0, 0, 18, 100), (83, 0, 100, 100)]),
    "cines/liver-sweep.mp4": ([(40, 5, 60, 95), (20, 50, 80, 88)], [(0, 0, 20, 20), (80, 0, 100, 20)]),
    "cines/sonosite-anon-eye1-video.mp4": _SONOSITE,
    "dicom/1.2.840.10008.1.2.4.50.dcm": ([(58, 30, 66, 50), (35, 32, 43, 48)], [(0, 0, 100, 8), (0, 86, 100, 100)]),
    "dicom/Implicit-vr-us-palette.dcm": ([(43, 25, 80, 74), (22, 35, 37, 62)], [(0, 0, 100, 10), (0, 0, 10, 100)]),
    "dicom/JPGLosslessP14SV1_1s_1f_8b.dcm": (
        [(40, 27, 58, 78), (30, 50, 75, 72)],
        [(0, 0, 100, 17), (0, 89, 100, 100)],
    ),
    "dicom/OBXXXX1A_expb.dcm": ([(46, 17, 68, 22)], [(0, 0, 100, 9), (0, 0, 12, 100)]),
    "dicom/US-PAL-8-10x-echo": ([(46, 7, 54, 15), (25, 58, 35, 66)], [(0, 0, 18, 100), (0, 84, 100, 100)]),
    "dicom/US-RGB-8-epicard": ([(46, 20, 54, 28), (32, 70, 68, 79)], [(0, 0, 11, 100), (0, 0, 100, 10)]),
    "dicom/US-YBR_FULL_422-EVRLE.dcm": ([(30, 16, 94, 54)], [(0, 0, 100, 12), (0, 0, 22.5, 100)]),
    "dicom/US1_J2KR.dcm": ([(8, 24, 92, 29), (8, 63, 92, 69)], [(0, 0, 100, 21), (0, 73, 100, 100)]),
    "dicom/jp2k91YBR-ICT.dcm": ([(21, 10, 69, 83)], [(0, 0, 100, 5), (0, 0, 17, 100), (74, 0, 100, 100)]),
}


def _rgb(frame):
    return frame if frame.ndim == 3 else cv2.cvtColor(frame, cv2.COLOR_GRAY2RGB)


def _with_bars(plane):
    side = plane.shape[1] // 5
    return cv2.copyMakeBorder(plane, 0, 0, side, side, cv2.BORDER_CONSTANT, value=0)


def _tinted(frame):
    grey = cv2.cvtColor(_rgb(frame), cv2.COLOR_RGB2GRAY)
    return cv2.merge([cv2.convertScaleAbs(grey, alpha=gain) for gain in (1.1, 0.9, 0.62)])


def _as_jpeg(frame):
    return cv2.imdecode(cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, 75])[1], cv2.IMREAD_UNCHANGED)


def _turned(plane):
    return cv2.rotate(plane, cv2.ROTATE_90_CLOCKWISE)


# What each form does to the frame, and to its labels.
FORMS = {
    "as it came": (np.asarray, np.asarray),
    "with bars": (_with_bars, _with_bars),
    "32 greys": (lambda frame: frame // 8 * 8, np.asarray),
    "tinted": (_tinted, np.asarray),
    "JPEG": (_as_jpeg, np.asarray),
    "turned": (_turned, _turned),
}


@dataclass
class RealScreen:
    name: str
    frame: np.ndarray
    labels: np.ndarray

    def in_form(self, form):
        change_frame, change_labels = FORMS[form]
        return RealScreen(f"{self.name}, {form}", change_frame(self.frame), change_labels(self.labels))

    def score(self, tissue):
        """The share that a mask filters of the tissue and of the furniture, where they are not black, and of strips."""
        is_lit = cv2.cvtColor(_rgb(self.frame), cv2.COLOR_RGB2GRAY) > 8
        parts = ((self.labels == TISSUE) & is_lit, (self.labels == FURNITURE) & is_lit, self.labels == STRIP)
        return [np.count_nonzero(tissue & part) / max(np.count_nonzero(part), 1) for part in parts]


def real_screens(data):
    for name, boxes in BOXES.items():
        frame = next(open_recording(data / name).pictures()).pixels
        labels = np.zeros(frame.shape[:2], np.uint8)
        for label, of_label in enumerate(boxes, TISSUE):
            for box in of_label:
                left, top, right, bottom = np.rint(np.multiply(box, labels.shape[::-1] * 2) / 100).astype(int)
                labels[top:bottom, left:right] = label
        yield RealScreen(name, frame, labels)
