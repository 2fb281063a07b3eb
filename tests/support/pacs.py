"""The other ends of DICOM links."""

import io
import subprocess
from pathlib import Path

import pydicom
from pydicom import uid
from pynetdicom import AE, AllStoragePresentationContexts, build_context, evt
from running import need_program

import unspeckle.stream.pacs.receiver  # noqa: F401 (it teaches pynetdicom the retired classes)

EXPLICIT, IMPLICIT = uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian


class Pacs:
    """A storage SCP on loopback. `answer` gives the status for each object, and `stored` holds those that it took."""

    def __init__(self, syntaxes=(uid.RLELossless, EXPLICIT, IMPLICIT), port=0, tls=None, classes=None, **settings):
        self.stored = []
        self.offered = 0
        self.answer = lambda event: 0
        self._entity = AE("PACS")
        for name, value in settings.items():
            setattr(self._entity, name, value)
        for sop_class in classes or [each.abstract_syntax for each in AllStoragePresentationContexts]:
            self._entity.add_supported_context(sop_class, list(syntaxes))
        server = self._entity.start_server(("127.0.0.1", port), False, tls, [(evt.EVT_C_STORE, self._store)])
        self.port = server.server_address[1]
        self.address = f"PACS@127.0.0.1:{self.port}"

    def _store(self, event):
        self.offered += 1
        status = self.answer(event)
        if not status:
            self.stored.append(pydicom.dcmread(io.BytesIO(event.encoded_dataset())))
        return status

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._entity.shutdown()


def associate(port, scans, title="SCANNER", tls=None):
    contexts = [build_context(scan.SOPClassUID, scan.file_meta.TransferSyntaxUID) for scan in scans]
    return AE(title).associate("127.0.0.1", port, contexts, tls_args=(tls, "127.0.0.1") if tls else None)


def store(port, *scans, **options):
    """As a scanner does. Gives each object's status, or None if there is no association."""
    association = associate(port, scans, **options)
    if not association.is_established:
        return None
    statuses = [association.send_c_store(scan).get("Status") for scan in scans]
    association.release()
    return statuses


def dcmtk(name):
    """pynetdicom installs programs of the same names."""
    return Path(need_program("dcmconv")).with_name(name)


def certificate(folder, name, host="127.0.0.1"):
    """One that vouches for itself, and its key."""
    paths = folder / f"{name}.crt", folder / f"{name}.key"
    options = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name}".split()
    options += ["-addext", f"subjectAltName=IP:{host}", "-out", paths[0], "-keyout", paths[1]]
    subprocess.run([need_program("openssl"), *options], check=True, capture_output=True)
    return paths
