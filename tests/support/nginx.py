"""nginx with TLS, set up as the example for deployment says."""

import trustme

from .processes import ROOT, listening


def certify(folder):
    """Make a private CA and a certificate for loopback. Returns the CA's file."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    issued = authority.issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path(folder / "server.pem")
    issued.private_key_pem.write_to_path(folder / "server.key")
    return folder / "ca.pem"


def nginx(folder, front, server, back, evaluator):
    """The port `front` leads to the port `server`, and `back` to `evaluator`."""
    site = (ROOT / "examples" / "deploy" / "nginx.conf").read_text()
    for written, here in (
        ("/etc/evaluator", folder),
        ("listen 443", f"listen 127.0.0.1:{front}"),
        ("listen 8443", f"listen 127.0.0.1:{back}"),
        (":8400;", f":{server};"),
        (":8080;", f":{evaluator};"),
    ):
        site = site.replace(written, str(here))
    spools = "".join(
        f"{it}_temp_path {it};" for it in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    main = "daemon off; master_process off; pid pid; events {}"
    (folder / "nginx.conf").write_text(f"{main} http {{ access_log off; {spools}\n{site}}}")
    return listening(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"], back)
