import { html } from './html.ts';

export const STYLE = html`<style>
:root { color-scheme: light dark; --page: #fff; --text: #1f2328; --quiet: #59636e; --line: #d8dee4; --shade: #f6f8fa; --good: #1a7f37; --bad: #c5202c; --doubt: #8a5c00; }
@media (prefers-color-scheme: dark) { :root { --page: #0d1117; --text: #e6edf3; --quiet: #9aa4af; --line: #2f363e; --shade: #161b22; --good: #56d364; --bad: #ff7b72; --doubt: #e3b341; } }
* { box-sizing: border-box; }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--text); background: var(--page); max-width: 66rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.45rem; line-height: 1.25; margin: 0; }
h2, #steps h3 { display: flex; flex-wrap: wrap; align-items: baseline; gap: 0.1rem 0.6rem; }
h2 { font-size: 1.2rem; margin: 2.2rem 0 0.5rem; }
h3 { font-size: 1rem; margin: 1.5rem 0 0.5rem; }
p { margin: 0.3rem 0 0.7rem; }
small, label { font-size: 0.875rem; font-weight: 400; color: var(--quiet); }
label { margin-left: auto; cursor: pointer; }
code, pre, .patch, .tally { font: 13px/1.5 ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace; }
pre { white-space: pre-wrap; background: var(--shade); margin: 0; padding: 0.5rem 0.7rem; border-radius: 6px; max-height: 26rem; overflow-y: auto; }
dl { display: grid; grid-template-columns: max-content minmax(0, 1fr); align-items: baseline; gap: 0.4rem 1rem; margin: 0.8rem 0; }
dl:empty, .rows:empty { display: none; }
dd { margin: 0; }
header a { display: inline-block; }
a { color: inherit; text-underline-offset: 3px; }
header p { margin: 0.2rem 0 0; }
dt, time, .quiet, .took, footer { color: var(--quiet); }
summary { cursor: pointer; }
footer { margin-top: 2.5rem; border-top: 1px solid var(--line); font-size: 0.875rem; }
.prose { white-space: pre-wrap; }

.good { --tone: var(--good); } .bad { --tone: var(--bad); } .doubt { --tone: var(--doubt); } .plain { --tone: var(--quiet); }
:is(span, b, p):is(.good, .bad, .doubt, .plain), .state { color: var(--tone); }
.verdict, .marked > summary { background: color-mix(in srgb, var(--tone) 9%, var(--page)); box-shadow: inset 4px 0 var(--tone); }
.badge { flex: none; max-width: 60%; font-size: 12px; font-weight: 600; line-height: 18px; padding: 0 0.5rem; border: 1px solid; border-radius: 10px; }
span.badge.solid { background: var(--tone); border-color: var(--tone); color: var(--page); }

.verdict { margin: 1rem 0; padding: 0.8rem 1.2rem; border-radius: 6px; }
.state { font-size: 1.6rem; font-weight: 700; line-height: 1.3; margin: 0; }
.command { margin-bottom: 0.4rem; } .command code { margin-left: 0.3rem; }
.checks { display: grid; grid-template-columns: repeat(2, minmax(0, 1fr)); gap: 0.7rem; }
.check { border: 1px solid var(--line); border-radius: 6px; padding: 0.7rem 1rem; }
.check h3 { margin: 0; font-size: 0.875rem; color: var(--quiet); }
.check p { margin: 0; } .check ul { margin: 0.3rem 0 0; padding-left: 1.1rem; font-size: 0.875rem; }
.outcome { font-size: 1.2rem; font-weight: 600; }
.counts span { margin-right: 0.6rem; white-space: nowrap; }
.aside { margin-top: 0.5rem; } .aside > summary { color: var(--quiet); font-size: 0.875rem; } .aside[open] > summary { margin-bottom: 0.3rem; }
.answer { margin-top: 1rem; } .earlier { margin: 0 0 0.7rem; }

.rows { border: 1px solid var(--line); border-radius: 6px; overflow: clip; }
.rows > * + *, .more > details { border-top: 1px solid var(--line); }
.rows summary, .rows > a { display: flex; align-items: baseline; gap: 0.6rem; padding: 0.2rem 0.7rem; font-size: 14px; text-decoration: none; outline-offset: -2px; }
.rows summary::-webkit-details-marker { display: none; }
.rows summary::before { content: ""; flex: none; width: 6px; height: 6px; border: solid var(--quiet); border-width: 0 1.5px 1.5px 0; transform: translateY(-2px) rotate(-45deg); }
.rows [open] > summary::before { transform: translateY(-3px) rotate(45deg); }
.rows :not(.marked) > summary:hover, .rows > a:hover, .file > summary { background: var(--shade); }
nav { margin-top: 1rem; } nav b, time, .took, .tally { flex: none; }
.subject { flex: 1; min-width: 0; overflow: hidden; white-space: nowrap; text-overflow: ellipsis; }
.file > summary { padding-block: 0.35rem; } .file[open] > summary { position: sticky; top: 0; border-bottom: 1px solid var(--line); }
.file .subject { white-space: normal; font-weight: 600; }
.entry time, .took { font-size: 12px; font-variant-numeric: tabular-nums; } .entry time { min-width: 2.1rem; text-align: right; }
.entry summary b { flex: none; min-width: 3.9rem; font-weight: 600; }
.prompt .subject, .message .subject { font-style: italic; }
.body { padding: 0.6rem 0.9rem 0.8rem 1.7rem; margin: 0; font-size: 14px; } .body dl { margin: 0; grid-template-columns: 5rem minmax(0, 1fr); }
.body .patch { margin-top: 0.3rem; border-radius: 6px; max-height: 26rem; overflow-y: auto; }
#steps:has(#only-marked:checked) .entry:not(.marked) { display: none; }

.patch div { white-space: pre-wrap; padding: 0 0.7rem 0 calc(0.7rem + 1ch); text-indent: -1ch; tab-size: 4; }
.file .patch div { padding-left: 9ch; text-indent: -9ch; }
.file .patch div::before { content: attr(data-n); display: inline-block; width: 8ch; padding-right: 2ch; box-sizing: border-box; text-indent: 0; text-align: right; color: var(--quiet); }
.added { background: color-mix(in srgb, var(--good) 14%, var(--page)); }
.removed { background: color-mix(in srgb, var(--bad) 14%, var(--page)); }
.hunk, .remark { color: var(--quiet); }

@media (max-width: 40rem) {
  body { margin-top: 1rem; padding: 0 0.6rem; }
  code, pre, .patch { font-size: 12px; }
  .checks:has([open]), .body dl { grid-template-columns: minmax(0, 1fr); }
  .check { padding: 0.6rem 0.7rem; } .body { padding-left: 0.7rem; } .body dl { gap: 0.2rem; }
  .rows summary { gap: 0.4rem; } .entry time, .took { display: none; } .entry summary b { min-width: 3.4rem; }
  .file .patch div { padding-left: 7ch; text-indent: -7ch; } .file .patch div::before { width: 6ch; padding-right: 1ch; }
}
</style>`;
