// Cards and charts of amounts and use that several pages share.

import { h } from "../lib/dom.js";
import { brief, count, day, plural } from "../lib/format.js";
import { amount, charges, exactAmount, figure, inMoney } from "../lib/money.js";
import { filter } from "../lib/route.js";
import { figureCard } from "../ui/bits.js";
import { chart } from "../ui/chart.js";
import { segments } from "../ui/table.js";

const PERIODS = Object.entries({ 7: "7 days", 30: "30 days", 90: "90 days", 365: "Year" });

export const daysOf = ({ params }) =>
  PERIODS.some(([days]) => days === params.days) ? params.days : "30";
export const periods = (route) =>
  segments("Period", PERIODS, daysOf(route), (days) => filter({ days }));
export const tokensOf = (used) => Number(used.input_tokens) + Number(used.output_tokens);

/** Rounded, with the exact amount for whoever points at it. */
export const rounded = (nanos) => h("span", { title: exactAmount(nanos) }, figure(nanos));

export const amountCard = (label, nanos, note) =>
  figureCard(label, [rounded(nanos), !inMoney() && h("small", " credits")], note);

export const tokensCard = (label, used) =>
  figureCard(
    label,
    brief(tokensOf(used)),
    `${brief(used.input_tokens)} in, ${brief(used.output_tokens)} out`,
  );

export function balanceCard(balance) {
  const line =
    balance.credit_line_nanos > 0 &&
    `${amount(balance.spendable_nanos)} to spend, with the credit line`;
  return charges() && amountCard("Balance", balance.balance_nanos, line);
}

const dailyChart = (title, days, series, more) =>
  chart(title, { points: days, label: (point) => day(point.day), series, ...more });

export const amountsChart = (title, days, series, more) =>
  dailyChart(
    title,
    days,
    series.map((each) => each && { write: amount, ...each }),
    { axis: (nanos) => (nanos ? figure(Math.ceil(nanos)) : "0"), ...more },
  );

export const requestsChart = (days) =>
  dailyChart(
    "Requests",
    days,
    [{ name: "Requests", of: (point) => point.requests, tone: "first" }],
    { none: "No requests in this period." },
  );

export const tokensChart = (days) =>
  dailyChart("Tokens", days, [
    { name: "Input", of: (point) => point.input_tokens, tone: "other" },
    { name: "Output", of: (point) => point.output_tokens, tone: "first" },
  ]);

/** Of a lender's days: what they earned, or in a free pool the tokens that they wrote. */
export function workChart(days) {
  const none = "No work for other members in this period.";
  return charges()
    ? amountsChart(
        "Earned",
        days,
        [{ name: "Earned", of: (point) => point.earned_nanos, tone: "first" }],
        { none },
      )
    : dailyChart(
        "Written",
        days,
        [{ name: "Tokens written", of: (point) => point.output_tokens, tone: "first" }],
        { none },
      );
}

export const answersNote = (work) =>
  `${plural(work.answers, "answer")}, ${brief(work.output_tokens)} tokens`;
export const queueNote = (queued) => (queued ? `${count(queued)} waiting` : "none waiting");

export const figureOfUse = (label, used) =>
  charges()
    ? amountCard(
        label,
        used.spent_nanos,
        `${plural(used.requests, "request")}, ${brief(tokensOf(used))} tokens`,
      )
    : figureCard(
        label,
        [brief(tokensOf(used)), h("small", " tokens")],
        plural(used.requests, "request"),
      );
