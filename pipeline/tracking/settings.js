// MLflow's pages keep their settings in the browser. This runs before they start.
function applySettings(experimentId, columns) {
  const defaults = {
    "mlflow.workflowType_v1": '"machine_learning"',
    "mlflow.assistant.fab.autoOpenedOnFirstLoad_v1": "true",
    "mlflow.assistant.panelOpen_v1": "false",
  };
  if (!localStorage.getItem("digitlab.hasSetDefaults")) {
    for (const [key, value] of Object.entries(defaults)) localStorage.setItem(key, value);
    localStorage.setItem("digitlab.hasSetDefaults", "true");
  }

  // Keep the columns that the user chose until different parameters vary.
  const appliedKey = `digitlab.columns.${experimentId}`;
  if (localStorage.getItem(appliedKey) !== JSON.stringify(columns)) {
    const tableKey = `MLflowLocalStorage-1.1-ExperimentPage-["${experimentId}"]-ReactComponentState`;
    const table = JSON.parse(localStorage.getItem(tableKey));
    localStorage.setItem(tableKey, JSON.stringify({ ...table, ...columns }));
    localStorage.setItem(appliedKey, JSON.stringify(columns));
  }
}
