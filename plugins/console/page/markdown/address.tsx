import { Text } from '../text.js';

function linkableUrl(address: string): string | undefined {
  if (!/^(https?:\/\/|mailto:)/i.test(address) || !URL.canParse(address)) return undefined;
  const { href, protocol, port, username, password } = new URL(address);
  // Many names lead to this machine, so the port alone tells the console.
  const isConsole = protocol === location.protocol && port === location.port;
  // In `https://example.com@other.example`, the name that is read first is not the host.
  return isConsole || username || password ? undefined : href;
}

export function PlainAddress({ address }: { address: string }) {
  return (
    <span class="address">
      <Text text={address} exact />
    </span>
  );
}

/** The only link in an answer. Its text is where it goes, as the browser reads it. */
export function Address({ address }: { address: string }) {
  const url = linkableUrl(address);
  if (url === undefined) return <PlainAddress address={address} />;
  const isAsWritten = url === address || url === `${address}/`;
  return (
    <>
      {!isAsWritten && [<PlainAddress address={address} />, ' → ']}
      <a class="address" href={url} target="_blank" rel="noopener noreferrer">
        {isAsWritten ? address : url}
      </a>
    </>
  );
}
