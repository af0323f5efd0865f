import { all, change, get, post, put, remove } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { areSeveral, coordinatorsCard } from "../parts/coordinators.js";
import { driversCard } from "../parts/drivers.js";
import { limitsCard } from "../parts/limits.js";
import { listed } from "../parts/restrictions.js";
import { button, card, header, name, sentence, setting, toggle, when } from "../ui/bits.js";
import { showOnce } from "../ui/copy.js";
import { confirm, form } from "../ui/dialog.js";
import { text } from "../ui/fields.js";
import { act } from "../ui/toast.js";

const REACHES = {
  computer: "Only its own computer can reach it",
  network: "Its network can reach it",
  internet: "The internet can reach it",
};

export const everyS = 15;

export const load = () =>
  all({
    pool: get("/admin/pool"),
    coordinators: get("/admin/coordinators").then((listed) => listed.coordinators),
    approval: get("/admin/approval"),
    status: get("/admin/status-page"),
    drivers: get("/admin/drivers"),
    limits: get("/admin/limits", { pool_only: true }),
    metrics: get("/admin/metrics/token"),
  });

const elsewhere = (href, words) => h("a", { href, target: "_blank", rel: "noopener" }, words);

export function view({ pool, coordinators, approval, status, drivers, limits, metrics }) {
  const approve = (required) =>
    act(
      put("/admin/approval", { required }),
      required ? "New machines wait for you." : "New machines lend at once.",
    );
  const publish = (on) =>
    act(
      put("/admin/status-page", { public: on }),
      on ? "The status page is public." : "The status page is off.",
    );
  const page = [
    "Anyone who can reach the pool sees whether it is up, and how busy. It names no member, machine or model. ",
    status.public && elsewhere("/status", "Open it"),
  ];
  const several = areSeveral(coordinators);
  return [
    header("Settings"),
    several && coordinatorsCard(coordinators),
    card(
      "Who gets in",
      {},
      !several && reachSettings(pool.reach), // which would change only the one that answers
      setting(
        "Approve new machines",
        "A machine that joins gets no work until you approve it.",
        toggle("Approve new machines", approval.required, approve),
      ),
      setting("Public status page", page, toggle("Public status page", status.public, publish)),
    ),
    driversCard(drivers),
    limitsCard(
      limits,
      pool.models.map((model) => model.name),
    ),
    card(
      "For programs",
      {},
      metricsSetting(metrics),
      setting(
        "Admin API",
        "All that this console does goes through it.",
        h("a.button", { href: "/docs", target: "_blank", rel: "noopener" }, "Open its docs"),
      ),
    ),
  ];
}

function reachSettings(reach) {
  const set = (wanted) => change("/admin/pool/reach", wanted);
  function open(on) {
    if (on) return act(set({ open: true }), "The pool listens on its network.");
    confirm({
      title: "Close the pool to other computers?",
      about:
        "Their machines and clients are cut off, and so is this console if it is on one of them.",
      submit: "Close the pool",
      run: () => set({ open: false }),
      done: "The pool listens only on its own computer.",
    });
  }
  const address = () =>
    form({
      title: "Public address",
      about:
        "Where others reach the pool, if that is through a proxy, a tunnel or a name of your own. New invites carry it first.",
      fields: [
        text("public_url", "Address", {
          optional: true,
          value: reach.public_url,
          placeholder: "https://pool.example.org",
        }),
      ],
      submit: "Save",
      run: ({ public_url: url }) => set({ public_url: url ?? "" }),
      done: "The address is saved.",
    });
  return [
    setting(
      "Open to other computers",
      [REACHES[reach.reach], ", at ", listed(reach.addresses.map(name)), "."],
      toggle("Open to other computers", reach.open, open),
    ),
    setting(
      "Public address",
      reach.public_url ? name(reach.public_url) : "None.",
      button("Change…", address, { about: "public address" }),
    ),
  ];
}

function metricsSetting({ created_at: madeAt }) {
  const make = () =>
    form({
      title: madeAt ? "Replace the metrics token?" : "Make a metrics token",
      about: madeAt
        ? "The old one stops working at once."
        : "It reads the metrics, and can do nothing else.",
      danger: Boolean(madeAt),
      submit: madeAt ? "Replace token" : "Make token",
      run: () => post("/admin/metrics/token"),
      done: ({ token }) => showOnce("The token is ready", "token", token),
    });
  const revoke = () =>
    confirm({
      title: "Revoke the metrics token?",
      submit: "Revoke token",
      run: () => remove("/admin/metrics/token"),
      done: "The token is revoked.",
    });
  return setting(
    "Metrics token",
    [sentence("For Prometheus to read `/metrics` with."), madeAt && [" Made ", when(madeAt), "."]],
    button(madeAt ? "Replace…" : "Make…", make, { about: "metrics token" }),
    madeAt && button("Revoke…", revoke, { kind: "danger", about: "metrics token" }),
  );
}
