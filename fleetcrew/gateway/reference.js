// A proxy may serve the gateway under a prefix.
const root = new URL(".", location.origin + location.pathname).href;
const spec = await (await fetch(`${root}openapi.json`)).json();
spec.servers = [{ url: root.slice(0, -1) }];

// The viewer does not know x-result, so each kind's job gets that type as its `result`.
const job = spec.components.schemas.JobRecord;
for (const operation of Object.values(spec.paths).flatMap(Object.values)) {
  if (operation["x-result"]) {
    const result = { anyOf: [operation["x-result"], { type: "null" }] };
    const schema = { ...job, properties: { ...job.properties, result } };
    operation.responses[200].content["application/json"].schema = schema;
  }
}

SwaggerUIBundle({
  spec,
  dom_id: "#viewer",
  deepLinking: true,
  defaultModelsExpandDepth: 0,
  validatorUrl: null,
  // Otherwise the browser adds the fleet page's login, or answers a 401 with a dialog.
  requestInterceptor: (request) => Object.assign(request, { credentials: "omit" }),
});
