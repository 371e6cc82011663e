// One socket to the viewer. Each request gets one reply, in order.

const GONE = "The viewer has closed. Run kinecho view again, and reload this page.";

export class Link {
  #socket = null;
  #waiting = [];

  // Resolves to the reply: an object, or for a moment, its bytes. Rejects with the reason why there is none.
  async ask(request) {
    const socket = await (this.#socket ??= this.#connect());
    socket.send(JSON.stringify(request));
    const data = await new Promise((resolve, reject) => this.#waiting.push({ resolve, reject }));
    const reply = typeof data === "string" ? JSON.parse(data) : data;
    if (reply.error) throw new Error(reply.error);
    return reply;
  }

  #connect() {
    const url = new URL("ask", location.href.replace(/^http/, "ws"));
    const socket = Object.assign(new WebSocket(url), { binaryType: "arraybuffer" });
    socket.onmessage = ({ data }) => this.#waiting.shift().resolve(data);
    return new Promise((resolve, reject) => {
      socket.onopen = () => resolve(socket);
      socket.onclose = () => {
        this.#socket = null;
        for (const waiter of [{ reject }, ...this.#waiting.splice(0)]) waiter.reject(new Error(GONE));
      };
    });
  }
}

// Pictures have a socket of their own, so that playing goes on while a long take is being labelled.
export const control = new Link(), moments = new Link();
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
