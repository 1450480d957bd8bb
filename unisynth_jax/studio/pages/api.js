export const GONE = "The studio does not answer. Is its command still running?";
const RESTARTED = "The studio was restarted. Open the new link that it printed.";

function refusal(status, text) {
  if (status === 403) return new Error(RESTARTED);
  return new Error(status < 500 ? text : "The studio met a fault; the terminal has details.");
}

// Resolves to JSON or to bytes. An error's message is fit to show.
export async function call(method, path, body) {
  let response, content;
  try {
    response = await fetch(`api/${path}`, { method, body: JSON.stringify(body) });
    const isJson = response.headers.get("Content-Type") === "application/json";
    content = await (!response.ok ? response.text() : isJson ? response.json() : response.arrayBuffer());
  } catch {
    throw new Error(GONE);
  }
  if (!response.ok) throw refusal(response.status, content);
  return content;
}

// Unlike `fetch`, this reports how much is sent.
export function upload(file, kind, onprogress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", `api/clips?${new URLSearchParams({ kind, name: file.name })}`);
    request.upload.onprogress = (event) => onprogress(event.loaded / event.total);
    request.onerror = () => reject(new Error(
      `${file.name}: could not be sent. Is it a file and not a folder, and is the studio running?`));
    request.onload = () => {
      const { status, responseText } = request;
      if (status === 200) resolve(JSON.parse(responseText));
      else reject(refusal(status, responseText));
    };
    request.send(file);
  });
}
