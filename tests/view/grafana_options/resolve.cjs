// Read [{panel, column, values}] from stdin. Print each panel's options as Grafana resolves them,
// and the text and color that it displays for each of `values` in `column`.
require("react-use"); // Before `window` exists, or it would need a DOM.
globalThis.window = { addEventListener() {} };
globalThis.navigator ??= { languages: ["en"] };
const grafana = require("@grafana/data");

grafana.standardFieldConfigEditorRegistry.setInit(() =>
  Object.values(grafana.FieldConfigProperty).map((id) => ({
    id,
    path: id,
    name: id,
    process: (value) => value,
    shouldApply: () => true,
  })),
);

function resolvePanel({ panel, column, values }) {
  const plugin = new grafana.PanelPlugin(() => null).useFieldConfig();
  if (panel.type === "geomap") {
    // The panel itself is not on npm. This is the default that it declares.
    const defaultValue = { id: "zero", lat: 0, lon: 0, zoom: 1 };
    plugin.setPanelOptions((builder) =>
      builder.addCustomEditor({ id: "view", path: "view", name: "View", defaultValue }),
    );
  }
  const { options, fieldConfig } = grafana.getPanelOptionsWithDefaults({
    plugin,
    currentOptions: panel.options,
    currentFieldConfig: panel.fieldConfig,
    isAfterPluginChange: false,
  });
  const [frame] = grafana.applyFieldOverrides({
    data: [grafana.toDataFrame({ fields: [{ name: column, values }] })],
    fieldConfig,
    fieldConfigRegistry: plugin.fieldConfigRegistry,
    replaceVariables: (text) => text,
    theme: grafana.createTheme(),
  });
  const displays = values.map((value) => frame.fields[0].display(value));
  return {
    options,
    texts: displays.map(grafana.formattedValueToString),
    colors: displays.map((display) => display.color),
  };
}

const cases = JSON.parse(require("node:fs").readFileSync(0, "utf8"));
console.log(JSON.stringify(cases.map(resolvePanel)));
