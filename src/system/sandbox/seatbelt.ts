import { type Confinement, type Layer, layersOf } from "./layers.ts";

const services = (...names: string[]) =>
  `(allow mach-lookup ${names.map((name) => `(global-name "com.apple.${name}")`).join(" ")})`;

// Denying by default also shuts out Launch Services and Apple events, which start programs outside the sandbox.
const BASE = [
  "(version 1)",
  "(deny default)",
  "(allow process-exec process-fork sysctl-read file-read* ipc-posix-sem ipc-posix-shm pseudo-tty)",
  "(allow signal process-info* (target same-sandbox))",
  "(allow system-socket (socket-domain AF_UNIX))",
  services("system.opendirectoryd.libinfo", "system.logger", "logd", "bsd.dirhelper"),
  // The JVM and Python ask about the processor and power in these ways when they start.
  '(allow sysctl-write (sysctl-name "kern.grade_cputype" "kern.tcsm_enable"))',
  '(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))',
  services("PowerManagement.control", "system.notification_center"),
];

// These come last, so that they hold where "/" is hidden. No program loads unless it can list "/" itself.
const ALWAYS = [
  '(allow file-read-data (literal "/") (subpath "/dev"))',
  '(allow file-write* file-ioctl (regex #"^/dev/(null|zero|ptmx|dtracehelper|fd/[0-9]+)$"))',
  '(allow file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))',
];

const NETWORK = [
  "(allow network-bind network-inbound network-outbound system-socket)",
  services("SystemConfiguration.configd", "SystemConfiguration.DNSConfiguration", "networkd"),
  services("SecurityServer", "trustd", "trustd.agent", "ocspd", "system.opendirectoryd.membership"),
];

// Names stay visible in what is hidden, since resolving a path looks at every folder on the way.
// The network operations apply to Unix sockets at that path.
const RULES: Record<Layer["access"], string[]> = {
  writable: ["allow file-read-data file-write* network-bind network-inbound network-outbound"],
  readable: ["allow file-read-data", "deny file-write*"],
  hidden: ["deny file-read-data file-write* network-outbound"],
};

const RESOLVER = '(allow network-outbound (literal "/private/var/run/mDNSResponder"))';

/** The last rule that matches wins. Paths go in as parameters, so that no name can be read as a rule. */
export function seatbeltArguments(confinement: Confinement): string[] {
  const layers = layersOf(confinement);
  const rules = layers.flatMap(({ access }, at) =>
    RULES[access].map((rule) => `(${rule} (subpath (param "P${at}")))`),
  );
  const profile = confinement.network
    ? [...BASE, ...NETWORK, ...rules, ...ALWAYS, RESOLVER]
    : [...BASE, ...rules, ...ALWAYS, ...loopbackRules(confinement)];
  return ["-p", profile.join("\n"), ...layers.flatMap(({ path }, at) => ["-D", `P${at}=${path}`])];
}

function loopbackRules({ loopback }: Confinement): string[] {
  if (!loopback) return [];
  return [
    '(allow network-bind network-inbound (local ip "localhost:*"))',
    '(allow network-outbound (remote ip "localhost:*"))',
    ...loopback.except.map((port) => `(deny network-outbound (remote ip "localhost:${port}"))`),
  ];
}
