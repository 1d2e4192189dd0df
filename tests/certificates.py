"""Certificates of a made-up authority, as files."""

from dataclasses import dataclass
from pathlib import Path

import trustme


@dataclass
class Authority:
    folder: Path

    def __post_init__(self):
        self.folder.mkdir(exist_ok=True)
        self._authority, self.ca = trustme.CA(), self.folder / "ca.pem"
        self._authority.cert_pem.write_to_path(self.ca)

    def issue(self, name, address="127.0.0.1"):
        """The files of a certificate and of its key."""
        made = self._authority.issue_cert(address, common_name=name)
        cert, key = self.folder / f"{name}.pem", self.folder / f"{name}.key"
        made.cert_chain_pems[0].write_to_path(cert)
        made.private_key_pem.write_to_path(key)
        return cert, key
