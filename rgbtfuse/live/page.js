const element = (id) => document.getElementById(id);
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const token = new URLSearchParams(location.search).get("token");
const address = (path, query = {}) => `${path}?${new URLSearchParams(token ? { ...query, token } : query)}`;
const milliseconds = (value) => (value === null ? "–" : `${value.toFixed(0)} ms`);
let refusal = "";

function show(status) {
  element("rate").textContent = `${status.rate.toFixed(1)} fps`;
  element("latency").textContent = milliseconds(status.latency_ms);
  element("skew").textContent = milliseconds(status.skew_ms);
  element("dropped").textContent = status.dropped;
  element("reconnects").textContent = status.reconnects;
  const { target } = status;
  element("target").textContent = !target ? "none" : target.lost ? "lost" : `${(100 * target.confidence).toFixed(0)} %`;
  element("release").disabled = !target;
  const levels = element("levels");
  levels.disabled = status.levels === null || !status.frames;
  if (document.activeElement !== levels) levels.value = status.levels;
  const state = !status.frames ? "Starting." : status.stale ? "Thermal is stale: showing the visible camera." : "";
  element("notice").textContent = [refusal, ...status.faults, state].join(" ").trim();
}

async function control(name, value) {
  const response = await fetch(address(name), { method: "POST", body: JSON.stringify(value) });
  refusal = response.ok ? "" : await response.text();
}

// Runs `step` for as long as the page is open and in sight, and waits out a server that is away.
async function repeat(step) {
  for (;;) {
    await new Promise(requestAnimationFrame);
    try {
      await step();
    } catch {
      element("notice").textContent = "No connection to rgbtfuse.";
      await sleep(1000);
    }
  }
}

function play(figure) {
  const canvas = figure.querySelector("canvas");
  repeat(async () => {
    const response = await fetch(address(`${figure.id}.jpg`, { after: figure.dataset.frame ?? "" }));
    if (response.status === 204) return;
    const picture = await createImageBitmap(await response.blob());
    if (canvas.width !== picture.width || canvas.height !== picture.height) {
      [canvas.width, canvas.height] = [picture.width, picture.height];
    }
    canvas.getContext("2d").drawImage(picture, 0, 0);
    picture.close();
    figure.dataset.frame = response.headers.get("X-Frame");
    if (!figure.classList.contains("large")) await sleep(100); // spares the board's processor
  });
}

function enlarge(figure) {
  document.querySelector(".large").classList.remove("large");
  figure.classList.add("large");
  element("snapshot").href = address(`${figure.id}.png`);
}

function acceptDrags(figure) {
  const canvas = figure.querySelector("canvas");
  const marquee = element("marquee");
  canvas.onpointerdown = (start) => {
    if (start.button !== 0) return;
    const span = (end) => [
      Math.min(start.clientX, end.clientX),
      Math.min(start.clientY, end.clientY),
      Math.abs(start.clientX - end.clientX),
      Math.abs(start.clientY - end.clientY),
    ];
    canvas.setPointerCapture(start.pointerId);
    canvas.onpointermove = (move) => {
      const [left, top, width, height] = span(move).map((length) => `${length}px`);
      Object.assign(marquee.style, { left, top, width, height });
      marquee.hidden = false;
    };
    canvas.onpointerup = (end) => {
      const [left, top, width, height] = span(end);
      if (Math.min(width, height) < 4) return enlarge(figure);
      const bounds = canvas.getBoundingClientRect();
      const scale = canvas.width / bounds.width;
      control("box", [left - bounds.left, top - bounds.top, width, height].map((length) => length * scale));
    };
    canvas.onlostpointercapture = () => {
      canvas.onpointermove = canvas.onpointerup = null;
      marquee.hidden = true;
    };
  };
}

for (let count = 1; count <= 8; count++) element("levels").add(new Option(count));
element("levels").onchange = (event) => control("levels", Number(event.target.value));
element("release").onclick = () => control("box", null);
enlarge(element("fused"));
for (const figure of document.querySelectorAll("figure")) {
  play(figure);
  acceptDrags(figure);
}
repeat(async () => {
  show(await (await fetch(address("status"))).json());
  await sleep(200);
});
