"""A throwaway certificate authority, and a certificate for loopback."""

import ssl

import trustme

from tools.process import HOST


class Certificates:
    """`ca`, `cert` and `key` are PEM files, under the names that MinIO expects. `context` trusts them."""

    def __init__(self, folder, *names):
        folder.mkdir(parents=True)
        self.folder = folder
        self.ca, self.cert, self.key = folder / "ca.pem", folder / "public.crt", folder / "private.key"
        authority = trustme.CA()
        issued = authority.issue_cert(HOST, "localhost", *names)
        authority.cert_pem.write_to_path(self.ca)
        issued.cert_chain_pems[0].write_to_path(self.cert)
        issued.private_key_pem.write_to_path(self.key)
        self.context = ssl.create_default_context(cafile=self.ca)
