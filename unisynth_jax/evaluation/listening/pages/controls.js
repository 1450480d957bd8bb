import { element } from "./dom.js";

export const letter = (slot) => String.fromCharCode(65 + slot);

function slider(question, answer) {
  const [given] = question.values ?? [];
  const ariaLabel = `${letter(question.slots[0])}: ${question.text}`;
  const input = element("input", { type: "range", min: 0, max: 100, value: given ?? 50, ariaLabel });
  const output = element("output", {}, `${given ?? "?"}`);
  input.classList.toggle("unrated", given === undefined);
  input.oninput = () => {
    output.textContent = input.value;
    input.classList.remove("unrated");
  };
  // A click that leaves the handle where it is makes no change event, yet is an answer.
  input.onchange = input.onclick = () => {
    input.oninput();
    if (question.values?.[0] !== input.valueAsNumber) answer([input.valueAsNumber]);
  };
  const bands = element("div", { className: "bands" }, ...question.labels.map((each) => element("span", {}, each)));
  return element("fieldset", {}, element("div", { className: "slider" }, input, output, bands));
}

function options(question, answer, name) {
  const isScale = question.control === "scale";
  const type = question.control === "several" ? "checkbox" : "radio";
  const texts = isScale ? question.labels : question.slots.map(letter);
  const inputs = texts.map((_, place) => {
    const checked = isScale ? question.values?.[0] === place + 1 : question.values?.[place] === 1;
    const onchange = () => answer(isScale ? [place + 1] : inputs.map((each) => Number(each.checked)));
    return element("input", { type, name, checked, onchange });
  });
  const labels = inputs.map((input, place) => element("label", {}, input, texts[place]));
  const ariaLabel = isScale ? `${letter(question.slots[0])}: ${question.text}` : question.text;
  return element(
    "fieldset",
    { className: question.control, ariaLabel },
    element("legend", {}, question.text),
    element("div", { className: "options" }, ...labels),
  );
}

// A fieldset for one question. `answer` gets one value for each of the question's slots.
export function control(question, number, answer) {
  return question.control === "slider" ? slider(question, answer) : options(question, answer, `q${number}`);
}

export function isAnswered({ control, values }) {
  return values !== null && (control !== "several" || values.includes(1));
}
