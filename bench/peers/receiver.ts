// An endpoint that answers each push at once. A GET tells how many it has had.
import { createServer } from "node:http";

let received = 0;

createServer((request, response) => {
  if (request.method === "GET") return void response.end(String(received));
  request.resume().on("end", () => {
    received++;
    response.writeHead(204).end();
  });
}).listen(Number(process.argv[2]), "127.0.0.1");
