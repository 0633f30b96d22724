/**
 * A seccomp program that refuses to make Unix sockets. Through those a process with the machine's network would reach
 * the desktop, the session bus, Docker or an SSH agent, and so leave its sandbox. Pairs of stream sockets, which Node
 * uses as pipes, can still be made.
 */

/** From the kernel's audit.h and its tables of system calls. */
const MACHINES: Partial<Record<string, { id: number; socket: number; socketpair: number }>> = {
  x64: { id: 0xc000003e, socket: 41, socketpair: 53 },
  arm64: { id: 0xc00000b7, socket: 198, socketpair: 199 },
};
/** It can make sockets without calling `socket`. */
const IO_URING_SETUP = 425;
const FIRST_X32_CALL = 0x40000000;
const [AF_UNIX, SOCK_STREAM, SOCK_SEQPACKET, SOCKET_TYPE_MASK] = [1, 1, 5, 0xf];

/** Offsets in `struct seccomp_data`. */
const [CALL, MACHINE, FIRST_ARGUMENT, SECOND_ARGUMENT] = [0, 4, 16, 24];
const [LOAD, AND, IF_EQUAL, IF_AT_LEAST, RETURN] = [0x20, 0x54, 0x15, 0x35, 0x06];
const [ALLOW, EPERM] = [0x7fff0000, 0x00050001];

type Label = 'pair' | 'allow' | 'refuse';
/** A test goes on with the next instruction unless it names a label. */
interface Instruction {
  code: number;
  value: number;
  label?: Label;
  yes?: Label;
  no?: Label;
}

function assemble(program: Instruction[]): Buffer {
  const bytes = Buffer.alloc(program.length * 8);
  program.forEach(({ code, value, yes, no }, at) => {
    const jump = (to?: Label): number => (to ? program.findIndex(({ label }) => label === to) - at - 1 : 0);
    bytes.writeUInt16LE(code, at * 8);
    bytes.set([jump(yes), jump(no)], at * 8 + 2);
    bytes.writeUInt32LE(value, at * 8 + 4);
  });
  return bytes;
}

/** `undefined` on a processor whose system calls are not listed here. */
export function socketFilter(): Buffer | undefined {
  const machine = MACHINES[process.arch];
  if (!machine) return undefined;
  return assemble([
    { code: LOAD, value: MACHINE },
    { code: IF_EQUAL, value: machine.id, no: 'refuse' },
    { code: LOAD, value: CALL },
    { code: IF_AT_LEAST, value: FIRST_X32_CALL, yes: 'refuse' },
    { code: IF_EQUAL, value: IO_URING_SETUP, yes: 'refuse' },
    { code: IF_EQUAL, value: machine.socketpair, yes: 'pair' },
    { code: IF_EQUAL, value: machine.socket, no: 'allow' },
    { code: LOAD, value: FIRST_ARGUMENT },
    { code: IF_EQUAL, value: AF_UNIX, yes: 'refuse', no: 'allow' },
    // One of a pair of datagram sockets can send to any address.
    { code: LOAD, value: SECOND_ARGUMENT, label: 'pair' },
    { code: AND, value: SOCKET_TYPE_MASK },
    { code: IF_EQUAL, value: SOCK_STREAM, yes: 'allow' },
    { code: IF_EQUAL, value: SOCK_SEQPACKET, no: 'refuse' },
    { code: RETURN, value: ALLOW, label: 'allow' },
    { code: RETURN, value: EPERM, label: 'refuse' },
  ]);
}
