"""The fixed parts of the macOS profile, in its language SBPL. The last rule that matches an operation decides.

The keychain (`com.apple.SecurityServer`), Launch Services, Apple events and the clipboard are left out on purpose: each
would hand out secrets, or start a program outside the sandbox.
"""

from .layout import SCRATCH_PREFIX, Network, PathAccess

BASE = """
(version 1)
(deny default)
(allow process-exec process-fork file-read* ipc-posix-sem ipc-posix-shm)
(allow signal process-info* (target same-sandbox))

; Galley's environment has the provider keys. Either pidinfo, which `deny default` leaves open, or the sysctl
; kern.procargs2 would show it. So sysctls are listed by name.
(deny process-info-pidinfo)
(allow process-info-pidinfo (target same-sandbox))
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.") (sysctl-name-prefix "sysctl.")
  (sysctl-name-prefix "kern.os") (sysctl-name-prefix "kern.max") (sysctl-name-prefix "kern.tcsm_")
  (sysctl-name-prefix "kern.proc.pid.") (sysctl-name-prefix "kern.proc.pgrp.") (sysctl-name-prefix "net.routetable.")
  (sysctl-name "kern.argmax") (sysctl-name "kern.bootargs") (sysctl-name "kern.boottime") (sysctl-name "kern.hostname")
  (sysctl-name "kern.hv_vmm_present") (sysctl-name "kern.ngroups") (sysctl-name "kern.secure_kernel")
  (sysctl-name "kern.usrstack64") (sysctl-name "kern.version") (sysctl-name "security.mac.lockdown_mode_state")
  (sysctl-name "vm.loadavg") (sysctl-name "vm.swapusage"))

; Java and V8 ask about the processor with calls that count as writes.
(allow sysctl-write (sysctl-name "kern.grade_cputype") (sysctl-name "kern.tcsm_enable"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow user-preference-read)
(allow system-socket (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))

; Users and groups, logging, preferences, power, changes to files, and the network's settings, which uv needs to start.
; com.apple.bsd.dirhelper is not here, since libc then falls back to TMPDIR for the user's temp folder.
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.logger") (global-name "com.apple.logd")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.cfprefsd.daemon") (global-name "com.apple.cfprefsd.agent")
  (local-name "com.apple.cfprefsd.agent")
  (global-name "com.apple.PowerManagement.control") (global-name "com.apple.FSEvents")
  (global-name "com.apple.SystemConfiguration.configd"))

(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local unix-socket (subpath (param "TEMP"))))
(allow network-outbound (remote unix-socket (subpath (param "TEMP"))))
"""

# These come after the rules for paths, so that no entry of a layout can undo them.
LAST = """
(allow file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/dtracehelper") (subpath "/dev/fd"))

; Only a terminal that was made in the sandbox has the extension. The user's own would give away what they type.
(allow pseudo-tty)
(allow file-read* file-write* file-ioctl (literal "/dev/ptmx"))
(deny file-read-data file-write* (regex #"^/dev/ttys[0-9]+$"))
(allow file-read-data file-write* (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow file-ioctl (regex #"^/dev/ttys[0-9]+$"))

; Apple's bash keeps a here-document in /var/tmp, whatever TMPDIR says, after asking whether it may write there.
(allow file-write-data (literal "/private/var/tmp"))
(allow file-write* (regex #"^/private/var/tmp/sh-thd[^/]*$"))

; The clone of a folder would include its hidden files.
(deny file-clone (vnode-type DIRECTORY))
; F_MAKECOMPRESSED and F_TRANSFEREXTENTS change a file that is open only for reading.
(deny system-fcntl (fcntl-command 80 110))
"""

# pip, Go and others have trustd check a server's certificate.
_CERTIFICATES = '(allow mach-lookup (global-name "com.apple.trustd.agent"))'
# Only TCP, since a name server on the loopback would carry data out.
_LOOPBACK = """
(allow network-bind (local ip "*:*"))
(allow network-inbound (local ip "localhost:*"))
(allow network-outbound (remote tcp "localhost:*"))
"""
_EVERY_HOST = """
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup
  (global-name "com.apple.SystemConfiguration.DNSConfiguration") (global-name "com.apple.dnssd.service")
  (global-name "com.apple.networkd") (global-name "com.apple.ocspd"))
"""
# macOS has only the host's loopback, so a command that must be alone gets none.
FOR_NETWORK = {Network.HOST: _EVERY_HOST + _CERTIFICATES, Network.SESSION: _LOOPBACK + _CERTIFICATES, Network.OWN: ""}
CLOSE_PORT = '(deny network-outbound (remote tcp "*:{0}"))'

FOR_ACCESS = {
    PathAccess.HIDDEN: "(deny file-read-data file-read-xattr file-clone file-write* {0})",
    PathAccess.READ: "(allow file-read-data file-read-xattr file-clone {0}) (deny file-write* {0})",
    PathAccess.WRITE: "(allow file-read-data file-read-xattr file-clone file-write* {0})",
}
EVERY_SCRATCH = f'(regex #"^/private/tmp/{SCRATCH_PREFIX}")'
FORBID_RENAME = "(deny file-write-unlink {0})"
LOOK_MISSING = "(deny file-read-metadata {0})"
