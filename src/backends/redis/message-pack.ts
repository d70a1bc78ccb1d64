import { Packr } from "msgpackr";

// Set to the plain MessagePack that Redis's Lua knows. It has no type for bytes, so those travel as arguments.
const packr = new Packr({ useRecords: false, variableMapSize: true, skipValues: [undefined], int64AsType: "number" });

export const pack = (value: unknown): Buffer => packr.pack(value);
export const unpack = <T>(bytes: Buffer): T => packr.unpack(bytes);
