const RETRY_MS = 1000;

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// Calls the server, and keeps trying while it is away.
export class Api {
  code = null;
  unsent = 0;
  ontrouble = () => {};
  #queue = Promise.resolve();

  async call(method, path, body) {
    const headers = this.code ? { Authorization: `Bearer ${this.code}` } : {};
    for (;;) {
      let trouble = "The server does not answer.";
      try {
        const response = await fetch(`api/${path}`, { method, headers, body: JSON.stringify(body) });
        if (response.status < 500) {
          const isJson = response.headers.get("Content-Type") === "application/json";
          if (!response.ok) throw new Refusal(response.status, await response.text());
          const result = await (isJson ? response.json() : response.arrayBuffer());
          this.ontrouble("");
          return result;
        }
        if (response.status === 503) trouble = "The server has a fault; tell the organiser.";
      } catch (error) {
        if (error instanceof Refusal) throw error;
      }
      this.ontrouble(`${trouble} Keep this page open: it tries again, and loses nothing.`);
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  // In order, so that a changed answer is never overtaken by the one that it replaces.
  send(method, path, body) {
    this.unsent++;
    const sent = this.#queue.then(() => this.call(method, path, body)).finally(() => this.unsent--);
    this.#queue = sent.catch(() => {});
    return sent;
  }
}
