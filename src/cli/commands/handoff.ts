import { type Commands, textFrom, workspaceOption } from '../context.ts';

export const handoffCommands: Commands = (program, cli) => {
  const handoff = program.command('handoff').description("keep a short note for the parent's next conversation here");
  const command = (name: string, description: string) =>
    handoff.command(name).description(description).addOption(workspaceOption(cli));

  command('write', 'save the note, in place of any other')
    .argument('[note...]', 'the note; without it, stdin')
    .action(async (words: string[], { workspace }) => {
      await cli.agents().writeHandoff(await textFrom(words, 'note'), workspace);
      cli.output({ saved: true }, () => 'Saved.');
    });

  command('read', 'print the note').action(({ workspace }) => {
    const note = cli.agents().readHandoff(workspace);
    cli.output({ handoff: note?.text, written: note && new Date(note.at) }, () => note?.text ?? 'There is no note.');
  });

  command('clear', 'remove the note').action(({ workspace }) => {
    cli.agents().clearHandoff(workspace);
    cli.output({ cleared: true }, () => 'Cleared.');
  });
};
