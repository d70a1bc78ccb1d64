import { render } from "preact";
import "uplot/dist/uPlot.min.css";
import "./styles/theme.css";
import "./styles/layout.css";
import "./styles/controls.css";
import "./styles/content.css";
import "./styles/tables.css";
import { App } from "./app.tsx";

render(<App />, document.getElementById("app")!);
