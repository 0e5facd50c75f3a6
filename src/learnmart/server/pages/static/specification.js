// Reads a chosen file in the browser, and builds what may be sent of it. Data chosen by mistake yields nothing.

export class Refusal extends Error {}
export class Noiseless extends Refusal {}

const UNFIT = Symbol("unfit");

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

const HAS_TYPE = {
  array: Array.isArray,
  boolean: (value) => typeof value === "boolean",
  integer: Number.isInteger,
  null: (value) => value === null,
  number: Number.isFinite,
  object: isObject,
  string: (value) => typeof value === "string",
};

// A copy of `value` with only the fields that the JSON Schema names, at every depth, or else UNFIT.
// A schema that names no type fits nothing, so a new kind of field cannot let unknown content through.
function known(value, schema, definitions) {
  const part = (inner, itsSchema) => known(inner, itsSchema, definitions);
  if (schema.$ref) return part(value, definitions[schema.$ref.split("/").pop()]);
  if (schema.anyOf) {
    for (const option of schema.anyOf) {
      const copy = part(value, option);
      if (copy !== UNFIT) return copy;
    }
    return UNFIT;
  }
  const choices = "const" in schema ? [schema.const] : schema.enum;
  if (!HAS_TYPE[schema.type]?.(value) || (choices && !choices.includes(value))) return UNFIT;
  if (schema.type === "array") {
    const items = value.map((item) => part(item, schema.items ?? {}));
    return items.includes(UNFIT) ? UNFIT : items;
  }
  if (schema.type !== "object") return value;
  if (schema.required?.some((name) => !Object.hasOwn(value, name))) return UNFIT;
  const fields = Object.entries(value)
    .filter(([name]) => !schema.properties || Object.hasOwn(schema.properties, name))
    .map(([name, inner]) => [name, part(inner, schema.properties?.[name] ?? schema.additionalProperties ?? {})]);
  return fields.some(([, inner]) => inner === UNFIT) ? UNFIT : Object.fromEntries(fields);
}

// The specification in `file`, as JSON. Throws a Refusal whose message follows the file's name.
export async function sendable(file, { maxBytes, minRows, schema }, isPublic) {
  const parsed = file.size <= maxBytes ? await file.text().then(JSON.parse).catch(() => null) : null;
  const found = known(parsed, schema, schema.$defs);
  if (found === UNFIT || !(found.summary || found.rkme || (found.z && found.z.length === found.beta.length))) {
    throw new Refusal("is not a specification, so it was not sent. Make one with the command above.");
  }
  const summaries = [found.summary ?? [], found.other_summaries ?? [], found.text?.summaries ?? []].flat();
  if (summaries.some(({ counts }) => counts.some((count) => count < minRows))) {
    throw new Refusal("rests on too few rows to hide them, so it was not sent. Make it from more rows.");
  }
  // From format 3 on, noise is missing only where the data was called public.
  if (!(found.privacy || found.format >= 3 || isPublic)) {
    throw new Noiseless("has no noise to hide its rows, so it was not sent. Make it again with the command above.");
  }
  return JSON.stringify(found);
}
