"""TLS 1.2 or later, from PEM files."""

import ssl
from pathlib import Path

from ...engines.errors import UnspeckleError


def for_listening(certificate: Path | None, key: Path | None, authority: Path | None) -> ssl.SSLContext | None:
    """With an authority, each caller must show a certificate that it has signed."""
    if not certificate:
        if key or authority:
            raise UnspeckleError("listening with TLS needs the node's own certificate", "add --tls-cert")
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    _identify_as(context, certificate, key)
    if authority:
        _trust(context, authority)
    return context


def for_sending(certificate: Path | None, key: Path | None, authority: Path | None) -> ssl.SSLContext | None:
    """The receiver's certificate must be signed by the authority, and name the host."""
    if not authority:
        if certificate or key:
            raise UnspeckleError("sending with TLS needs the authority that vouches for the receiver", "add --send-ca")
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    _trust(context, authority)
    if certificate:
        _identify_as(context, certificate, key)
    elif key:
        raise UnspeckleError("--send-key is the key of a certificate", "add --send-cert")
    return context


def _identify_as(context: ssl.SSLContext, certificate: Path, key: Path | None) -> None:
    try:
        context.load_cert_chain(certificate, key, password="")  # or OpenSSL would wait for one on the terminal
    except OSError as error:
        cause = f"cannot use {certificate} with the key in {key or 'that file'} ({error.strerror})"
        raise UnspeckleError(cause, "give a PEM certificate and its key, without a password") from error


def _trust(context: ssl.SSLContext, authority: Path) -> None:
    try:
        context.load_verify_locations(authority)
    except OSError as error:
        raise UnspeckleError(f"cannot use {authority} ({error.strerror})", "give a PEM certificate") from error
    context.verify_mode = ssl.CERT_REQUIRED
