"""Throwaway Dovecot and Postfix on loopback. Every name has a mailbox, and no mail can leave the machine."""

import atexit
import os
import shutil
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path

from tests.support.needs import require
from tests.support.postgres import free_port, is_listening

PASSWORD = "correct-horse-battery"
_NOBODY = 65534

_DOVECOT = """
base_dir = {folder}/dovecot
state_dir = {folder}/dovecot-state
log_path = {folder}/dovecot.log
protocols = imap
listen = 127.0.0.1
ssl_cert = <{folder}/certificate.pem
ssl_key = <{folder}/key.pem
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
mail_location = maildir:~
mail_fsync = never
passdb {{
  driver = static
  args = password={password} nodelay=y
}}
userdb {{
  driver = static
  args = uid={nobody} gid={nobody} home={folder}/mail/%u
}}
service anvil {{
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service auth {{
  unix_listener {folder}/sasl {{
    mode = 0666
  }}
}}
service imap-login {{
  service_count = 0
  inet_listener imap {{
    port = {imap}
  }}
  inet_listener imaps {{
    port = {imaps}
  }}
}}
"""
# Mail for a domain that is not listed bounces, because the only transport besides the mailboxes is `error`.
_POSTFIX = """
compatibility_level = 3.6
queue_directory = {folder}/queue
data_directory = {folder}/postfix-data
maillog_file = {folder}/postfix.log
maillog_file_prefixes = {folder}
myhostname = mx.agent.test
mydestination =
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
alias_maps =
default_transport = error:5.1.2 This server relays nowhere
relay_transport = $default_transport
local_transport = $default_transport
smtpd_peername_lookup = no
smtpd_error_sleep_time = 0
in_flow_delay = 0
message_drop_headers =
local_header_rewrite_clients =
virtual_mailbox_domains = agent.test people.test others.test
virtual_transport = dovecot
dovecot_destination_recipient_limit = 1
smtpd_reject_unlisted_recipient = no
smtpd_relay_restrictions = permit_sasl_authenticated reject_unauth_destination
smtpd_recipient_restrictions = check_recipient_access inline:{{ {{busy@people.test = 450 4.2.1 Slow down}},
  {{nobody@people.test = 550 5.1.1 No such user}}, {{quota@people.test = 550 5.4.5 Daily limit exceeded}} }}
smtpd_sasl_type = dovecot
smtpd_sasl_path = {folder}/sasl
smtpd_tls_chain_files = {folder}/key.pem {folder}/certificate.pem
"""
_SIGNED_IN = "-o smtpd_sasl_auth_enable=yes -o smtpd_client_restrictions=permit_sasl_authenticated,reject"
_SERVICES = """
127.0.0.1:{incoming} inet n - n - - smtpd
127.0.0.1:{smtp} inet n - n - - smtpd {signed_in}
127.0.0.1:{starttls} inet n - n - - smtpd {signed_in} -o smtpd_tls_security_level=encrypt
127.0.0.1:{smtps} inet n - n - - smtpd {signed_in} -o smtpd_tls_wrappermode=yes
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
tlsmgr unix - - n - 1 tlsmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
proxymap unix - - n - - proxymap
error unix - - n - - error
retry unix - - n - - error
dovecot unix - n n - - pipe flags=R null_sender= user=nobody argv=/usr/lib/dovecot/dovecot-lda -c /dev/null
  -o mail_location=maildir:{folder}/mail/$user -o mail_fsync=never -o log_path=/dev/stderr -o stats_writer_socket_path=
anvil unix - - n - 1 anvil
postlog unix-dgram n - n - 1 postlogd
"""


class MailServer:
    """`ports` has `imap` and `imaps`; `incoming` for mail from outside; and `smtp`, `starttls` and `smtps`."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="wakeline-mail-"))
        self.certificate = self.folder / "certificate.pem"
        self.ports = {name: free_port() for name in ("imap", "imaps", "incoming", "smtp", "starttls", "smtps")}
        self._processes = []

    def start(self):
        folder = self.folder
        folder.chmod(0o755)
        for name in ("postfix", "queue", "mail"):
            (folder / name).mkdir()
        os.chown(folder / "mail", _NOBODY, _NOBODY)
        values = {"folder": folder, "password": PASSWORD, "nobody": _NOBODY, "signed_in": _SIGNED_IN, **self.ports}
        files = {"dovecot.conf": _DOVECOT, "postfix/main.cf": _POSTFIX, "postfix/master.cf": _SERVICES}
        for name, template in files.items():
            (folder / name).write_text(template.format(**values))
            os.utime(folder / name, (0, 0))  # Postfix waits for a file that has only just been written.
        self._run(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out certificate.pem"
            " -subj /CN=mail -addext subjectAltName=IP:127.0.0.1"
        )
        self._run(f"postfix -c {folder}/postfix post-install create-missing")
        master = self._run(f"postconf -c {folder}/postfix -h daemon_directory") + "/master"
        for command in (["dovecot", "-F", "-c", folder / "dovecot.conf"], [master, "-c", folder / "postfix"]):
            self._processes.append(subprocess.Popen(command, stdin=subprocess.DEVNULL))
        while not all(map(is_listening, self.ports.values())):
            assert all(process.poll() is None for process in self._processes), "A mail server did not start"
            time.sleep(0.02)

    def stop(self):
        for process in self._processes:
            process.terminate()
        for process in self._processes:
            process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def maildir(self, address):
        return self.folder / "mail" / address.partition("@")[0]

    def _run(self, command):
        return subprocess.run(
            command.split(), cwd=self.folder, check=True, capture_output=True, text=True
        ).stdout.strip()


@cache
def mail_server():
    """Starts the servers when they are first needed. They last as long as this process."""
    require(all(map(shutil.which, ("dovecot", "postfix", "openssl"))), "Dovecot or Postfix")
    require(os.geteuid() == 0, "Root, which Postfix needs,")
    server = MailServer()
    atexit.register(server.stop)
    server.start()
    return server
