// The coordinators of a pool that has several.

import { badge, card, lines, name, row, sentence } from "../ui/bits.js";
import { column, number, table } from "../ui/table.js";

export const areSeveral = (coordinators) => coordinators[0].id !== "sole";

export function coordinatorsCard(coordinators) {
  const columns = [
    column("Coordinator", (each) => lines(name(each.id), each.this && "answering this page")),
    column("Role", (each) =>
      row(
        each.leads ? badge("good", "Leads") : badge("off", "Follows"),
        each.draining && badge("warn", "Stopping"),
      ),
    ),
    column("Addresses", (each) => name(each.addresses.join(", "))),
    number("Machines", (each) => String(each.machines)),
  ];
  const about = sentence(
    "Those in touch. To change who can reach the pool, restart each with the same `--listen` and `--public-url`.",
  );
  return card("Coordinators", { about }, table("Coordinators", columns, coordinators));
}
