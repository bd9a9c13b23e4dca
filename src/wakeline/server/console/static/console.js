import "./board.js";
import "./forms.js";
import "./instant.js";
import "./mentions.js";
import "./shortcuts.js";
import { goLive } from "./live.js";
import { showTimes } from "./times.js";

showTimes(document);
setInterval(() => showTimes(document), 30_000);
if (document.getElementById("app")) goLive();
