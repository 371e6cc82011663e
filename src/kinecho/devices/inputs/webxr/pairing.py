"""How a headset finds the page: an address with a token, a certificate, a QR code, or a USB cable."""

import datetime
import io
import ipaddress
import os
import re
import secrets
import shutil
import socket
import ssl
import subprocess
from contextlib import suppress
from pathlib import Path

from kinecho.base.errors import InputError
from kinecho.base.home import home_folder

WAITING, CERTIFICATE, TOKEN, BROWSER, SESSION, REFUSED, HANDHELD = range(7)
STEPS = {
    WAITING: "Pairing, step 1 of 5: no headset has reached this computer. Open {url} in its browser.",
    CERTIFICATE: "Pairing, step 2 of 5: the headset has not accepted the certificate. Choose Advanced, and proceed.",
    TOKEN: "Pairing, step 3 of 5: the headset's token is wrong. Open the whole address, {url}",
    BROWSER: "Pairing, step 4 of 5: that browser has no WebXR. Use the headset's own, with WebXR switched on.",
    SESSION: "Pairing, step 5 of 5: the page is open. Press Enter VR.",
    REFUSED: "Pairing, step 5 of 5: the headset refused to start a session. Allow it, and press Enter VR again.",
    HANDHELD: "Pairing, step 5 of 5: that is a phone, and no headset. Start again with phone:// in place of webxr://",
}
PHONE_STEPS = {step: text.replace("headset", "phone").replace("Enter VR", "Start") for step, text in STEPS.items()} | {
    BROWSER: "Pairing, step 4 of 5: that browser has no WebXR for AR. Use Chrome on Android, or else try page://"
}
FAILURES = {"session": REFUSED, "handheld": HANDHELD}
"""What the page may say has gone wrong."""
_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"
_TOKEN_LENGTH = 12
"""About 59 bits, and little to mistype in a headset."""
_DAYS = 390
"""Apple's browsers take no certificate that lasts over 398 days."""


def stored_token(*, renew: bool) -> str:
    """Return the secret in the page's address. It is kept, so that a bookmark goes on working."""
    path = home_folder() / "headset/token"
    token = ""
    with suppress(OSError, ValueError):
        token = "" if renew else path.read_text(encoding="ascii").strip()
    if not re.fullmatch(f"[a-z0-9]{{{_TOKEN_LENGTH},64}}", token):
        token = "".join(secrets.choice(_LETTERS) for _ in range(_TOKEN_LENGTH))
        _write_secret(path, token.encode())
    return token


def public_host(bound: str) -> str:
    """For a server on every interface, guess the address by which the local network knows it. Nothing is sent."""
    if not ipaddress.ip_address(bound).is_unspecified:
        return bound
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as route, suppress(OSError):
        route.connect(("192.0.2.1", 9))
        return str(route.getsockname()[0])
    raise InputError("pairing", "this computer is on no network", "Name its address, as in webxr://192.168.1.20")


def certified(host: str) -> ssl.SSLContext:
    """Return TLS with a self-signed certificate.

    The certificate is kept, so that the headset has to accept it only once.
    """
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.x509.oid import ExtendedKeyUsageOID

    path = home_folder() / f"headset/{host.replace(':', '-')}.pem"
    now = datetime.datetime.now(datetime.UTC)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    day = datetime.timedelta(days=1)
    with suppress(OSError, ValueError):
        if x509.load_pem_x509_certificate(path.read_bytes()).not_valid_after_utc > now + day:
            context.load_cert_chain(path)
            return context
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=kinecho")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), now - day, now + _DAYS * day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(host))]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    _write_secret(path, certificate.public_bytes(pem) + secret)
    context.load_cert_chain(path)
    return context


def qr_code(url: str) -> str:
    """Return a QR code that can be printed on a terminal."""
    import segno

    text = io.StringIO()
    segno.make(url, micro=False).terminal(text, compact=True, border=2)
    return text.getvalue()


def open_over_usb(port: int, url: str) -> None:
    """Have the headset's own loopback lead here, where no certificate is needed, and open the page there."""
    adb = shutil.which("adb")
    if adb is None:
        raise InputError("Pairing over USB, step 1 of 4", "there is no adb", "Install Android's platform tools.")
    steps = (
        (
            ["get-state"],
            "the headset was not found",
            "Plug in one headset, in developer mode, and allow USB debugging.",
        ),
        (["reverse", f"tcp:{port}", f"tcp:{port}"], "the port was not forwarded", "Choose another: webxr://:PORT?usb"),
        (["shell", "am", "start", "-a", "android.intent.action.VIEW", "-d", url], "no browser opened", "Wake it up."),
    )
    for number, (arguments, cause, cure) in enumerate(steps, start=2):
        try:
            done = subprocess.run([adb, *arguments], stdin=subprocess.DEVNULL, capture_output=True, timeout=20)
            said = (done.stderr.decode(errors="replace").strip() or "adb failed") if done.returncode else ""
        except subprocess.TimeoutExpired:
            said = "adb does not answer"
        if said:
            raise InputError(f"Pairing over USB, step {number} of 4", f"{cause} ({said.splitlines()[0]:.200})", cure)


def _write_secret(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(content)
    except OSError as error:
        cause = f"pairing cannot keep its secrets here ({error.strerror})"
        raise InputError(path, cause, "Set KINECHO_HOME to a folder of your own.") from None
