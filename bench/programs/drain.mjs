/** Takes a socket from its driver, sends a request and then a goodbye, and prints how many bytes came back. */
export function drain(socket, request) {
  let bytes = 0;
  for (const event of ['data', 'end', 'close']) socket.removeAllListeners(event);
  socket.on('data', (chunk) => {
    bytes += chunk.length;
  });
  socket.on('end', () => process.stdout.write(`${bytes}\n`, () => process.exit(0)));
  socket.write(Buffer.concat(request));
}
