// What a key, a member or the pool is held to: as words, and as fields.

import { brief } from "../lib/format.js";
import { name } from "../ui/bits.js";
import { choice, folded, several, whole } from "../ui/fields.js";

const LIMITS = {
  concurrency: "Requests at once",
  requests_per_minute: "Requests a minute",
  tokens_per_minute: "Tokens a minute",
  requests_per_day: "Requests a day",
  tokens_per_day: "Tokens a day",
  requests_per_month: "Requests a month",
  tokens_per_month: "Tokens a month",
};
const TRUST = { any: "Any machine", trusted: "Own and trusted machines", own: "Own machines only" };

export const limitWords = (limits) =>
  Object.entries(limits).map(([limit, most]) => `${brief(most)} ${LIMITS[limit].toLowerCase()}`);

export const listed = (parts) =>
  parts.filter(Boolean).flatMap((part, at) => (at ? [", ", part] : [part]));

export const restrictionWords = ({ models, trust, limits }) =>
  listed([
    ...(models ?? []).map(name),
    trust !== "any" && TRUST[trust].toLowerCase(),
    ...limitWords(limits),
  ]);

export const limitFields = (limits = {}) =>
  Object.entries(LIMITS).map(([limit, words]) =>
    whole(limit, words, {
      optional: true,
      quiet: true,
      placeholder: "No limit",
      value: limits[limit],
    }),
  );

export function restrictionFields(models, before) {
  const names = [...new Set([...models, ...(before.models ?? [])])];
  return [
    (names.length > 1 || before.models) &&
      several("models", "Models", names, {
        value: before.models,
        hint: "With none ticked, it may use all.",
      }),
    choice("trust", "Requests go to", Object.entries(TRUST), { value: before.trust }),
    folded("limits", "Rate limits and quotas", limitFields(before.limits), {
      open: limitWords(before.limits).length > 0,
    }),
  ];
}

/** Only what differs, since whatever the operator sends becomes binding on the member. */
export function differences(wanted, before) {
  const differs =
    (from) =>
    ([field, value]) =>
      value !== undefined && String(value) !== String(from[field] ?? null);
  const { limits = {}, ...rest } = wanted;
  return {
    ...Object.fromEntries(Object.entries(rest).filter(differs(before))),
    limits: Object.fromEntries(Object.entries(limits).filter(differs(before.limits))),
  };
}
