import { render } from "preact";

render(<h1>jobgate</h1>, document.getElementById("app")!);
