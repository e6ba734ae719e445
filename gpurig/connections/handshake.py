"""paramiko's transport, with less waiting in a login."""

import threading

import paramiko
from paramiko.auth_handler import AuthHandler


class Handshake(paramiko.Transport):
    """Exchanges keys from `begin` on. That takes as long as importing Fabric, which is done meanwhile."""

    def begin(self) -> None:
        security = self.get_security_options()  # GCM needs no second pass over the data
        security.ciphers = sorted(security.ciphers, key=lambda name: "-gcm@" not in name)
        self._exchanged = threading.Event()
        super().start_client(self._exchanged)

    def start_client(self, event: threading.Event | None = None, timeout: float | None = None) -> None:
        if not (self._exchanged.wait(timeout) and self.is_active()):
            raise self.get_exception() or paramiko.SSHException("timed out")

    def auth_publickey(self, username: str, key: paramiko.PKey, event: threading.Event | None = None) -> list[str]:
        # How an RSA key must sign is in a message of the server's that may still be on its way.
        if "rsa" in key.get_name() or event or not self.is_active():
            return super().auth_publickey(username, key, event)
        self.auth_handler = handler = _KeyAtOnce(self)
        try:
            handler.auth_publickey(username, key, answered := threading.Event())
        except (paramiko.SSHException, OSError, EOFError):
            self.close()  # the next attempt would take the pending answer for its own, and be made twice
            raise
        return handler.wait_for_response(answered)


class _KeyAtOnce(AuthHandler):
    """Asks whether it may log in and offers the key in one go, which saves a round trip."""

    def _request_auth(self) -> None:
        super()._request_auth()  # type: ignore[misc]
        accepted = paramiko.Message().add_string("ssh-userauth").asbytes()
        super()._parse_service_accept(paramiko.Message(accepted))  # type: ignore[misc]

    def _parse_service_accept(self, message: paramiko.Message) -> None:
        """The key has gone already."""
