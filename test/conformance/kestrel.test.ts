import { kestrel } from "./backends.ts";
import { conformance } from "./suite.ts";

conformance(kestrel);
