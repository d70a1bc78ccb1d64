import { createConfig, lintFromString } from "@redocly/openapi-core";
import { expect, test } from "vitest";
import { features, kinds } from "../../src/backends/kinds.ts";
import { codes } from "../../src/errors/problem.ts";
import { owned } from "../serve/serve.ts";
import { startGateway } from "../support/gateway.ts";
import { codeIn, manual, proseOf, rowsOf, textOf } from "./pages.ts";

const PAGE = "docs/api.md";
const document = JSON.parse(textOf("openapi/openapi.json"));
const operationsOf = ({ paths }) =>
  Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ path, method, ...operation })),
  );
const servedBy = async ({ url }) => (await fetch(`${url}/openapi.json`)).json();

async function faultsOf(candidate) {
  const rules = [
    "struct",
    "no-unresolved-refs",
    "no-invalid-schema-examples",
    "operation-description",
    "operation-operationId",
    "operation-operationId-unique",
    "operation-parameters-unique",
    "path-parameters-defined",
    "security-defined",
  ];
  const config = await createConfig({ rules: Object.fromEntries(rules.map((rule) => [rule, "error"])) });
  const faults = await lintFromString({ source: JSON.stringify(candidate), config });
  return faults.map(({ message, location }) => `${location[0].pointer}: ${message}`);
}

test("openapi/openapi.json is what the gateway serves; `npm run openapi` rewrites it", async () => {
  expect(document).toEqual(await servedBy(await owned(startGateway())));
});

test("it is valid OpenAPI 3.1, with an id and a description on each operation", async () => {
  expect(document.openapi).toMatch(/^3\.1\./);
  expect(await faultsOf(document)).toEqual([]);

  const spoiled = structuredClone(document);
  Object.assign(spoiled.paths["/healthz"].get, { operationId: undefined, description: undefined, responses: 1 });
  expect(await faultsOf(spoiled)).toHaveLength(3);
});

test("the API's page or a guide names every operation and parameter", () => {
  const pages = [PAGE, ...manual.filter((page) => page.startsWith("docs/guide/"))];
  const named = codeIn(pages.map(proseOf).join("\n")).flatMap((code) => code.split(/[?=]/));
  const wanted = operationsOf(document).flatMap(({ method, path, parameters = [] }) => [
    `${method.toUpperCase()} ${path.replace("/v1/queues/{queue}", "Q").replace(/{(\w+)}/g, (_, name) => name.toUpperCase())}`,
    ...parameters.flatMap((parameter) => (parameter.in === "query" && path.startsWith("/v1/") ? [parameter.name] : [])),
  ]);
  expect(wanted.filter((name) => !named.includes(name))).toEqual([]);
});

test("its tables of errors and features are the gateway's", () => {
  expect(rowsOf(PAGE, "Errors").map(([status, code]) => [...codeIn(code), Number(status)])).toEqual(
    Object.entries(codes).map(([code, [status]]) => [code, status]),
  );
  const listed = rowsOf(PAGE, "What each backend can do").flatMap(([names, , onBeanstalkd]) =>
    // The sentence above the table speaks for the other three.
    codeIn(names).map((feature) => [
      feature,
      { embedded: "yes", redis: "yes", beanstalk: onBeanstalkd, kestrel: "no" },
    ]),
  );
  const actual = features.map((feature) => [
    feature,
    Object.fromEntries(kinds.map((kind) => [kind.name, kind.features.has(feature) ? "yes" : "no"])),
  ]);
  expect(Object.fromEntries(listed)).toEqual(Object.fromEntries(actual));
});
