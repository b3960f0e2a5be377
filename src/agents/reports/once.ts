/** Several reports as one reply, in which a note or a next step that all of them have stands once. */
export function sayOnce<Report extends { state: string; notes?: string[]; next?: string }>(reports: Report[]) {
  const [first, ...others] = reports.length > 1 ? reports : [];
  const notes = first?.notes?.filter((note) => others.every((other) => other.notes?.includes(note))) ?? [];
  const next = others.every((other) => other.next === first?.next) ? first?.next : undefined;
  const runs = reports.map((report) => ({
    ...report,
    notes: report.notes?.filter((note) => !notes.includes(note)),
    next: next ? undefined : report.next,
  }));
  return { runs, notes, next };
}
