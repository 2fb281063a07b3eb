"""Network addresses as users write them."""

import ipaddress
import os
import re
import socket
from urllib.parse import urlsplit

from ...engines.errors import UnspeckleError

# The first group of each is what stays.
_USER_AND_PASSWORD = re.compile(r"(:/+)\S*@")
_QUERY = re.compile(r"(://[^\s?]*\?)\S+")
_SECRET_PROPERTY = re.compile(r"""(?i)([\w-]*(?:pw|pass|token|secret|key)[\w-]*\s*=\s*)("[^"]*"|'[^']*'|\S+)""")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def host_and_port(url: str, default_port: int) -> tuple[str, int]:
    try:
        parts = urlsplit(url)
        if parts.hostname:
            return parts.hostname, default_port if parts.port is None else parts.port
    except ValueError:
        pass
    raise UnspeckleError(
        f"{redacted(url)} is not a valid address; write it like {url.partition(':')[0]}://127.0.0.1:{default_port}"
    )


def listening_socket(host: str, port: int, who: str, remedy: str) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise UnspeckleError(f"{who} cannot listen on {host} port {port}: {cause}; {remedy}") from error


def redacted(text: str) -> str:
    """Without the credentials that URLs and GStreamer pipelines carry."""
    text = _USER_AND_PASSWORD.sub(r"\1***@", text)
    text = _QUERY.sub(r"\1***", text)
    return _SECRET_PROPERTY.sub(r"\1***", text)
