const SHORT_ANSWER = 300;

const INTENT =
  /^(?:(?:ok(?:ay)?|good|great|now|next|first|then|so|alright)\b[\s,]*)*(?:let me|let['’]s|i['’]ll|i will|i['’]m going to|i am going to|i need to)\s+(?!know\b|leave\b|stop\b|not\b|wait\b|note\b|be\b|need\b)/i;
const CHINESE_INTENT = /^(?:好的?[，,]?|现在|接下来|首先|然后|下面)*[，,]?\s*(?:让我|我来|我将|我先|我需要)/;

/** Whether an answer is empty, or only announces a step that the model then did not take. */
export function isUnfinished(answer: string): boolean {
  const text = answer.trim();
  if (!/[\p{L}\p{N}]/u.test(text) || text === '(no content)') return true;
  const last =
    text
      .slice(-SHORT_ANSWER)
      .split(/(?<=[.!?])\s+|(?<=[。！？])(?!$)|\n+/)
      .at(-1) ?? '';
  const announces = INTENT.test(last) || CHINESE_INTENT.test(last);
  // "Let me sum up: it works." goes on to say it.
  const keepsWord = /[:：]\s+\S|：\S/.test(last);
  return announces && !keepsWord && (text.length <= SHORT_ANSWER || /[:：]$/.test(text));
}

const ACCEPTS =
  /\b(?:accept|approv|inten[dt]|meant|expected|deliberate|on purpose|fine|ok|yes|good|correct|agree|lgtm|go ahead|keep)/i;
const ASKS_FOR_MORE =
  /\b(?:also|then|but|now|next|except|add|fix|update|rename|remove|delete|write|make|implement|create|revert|restore|not)\b|n['’]t\b|\?/i;

/** Whether a follow-up says no more than that the edits to the checks were intended. Any doubt sends it to the model. */
export const onlyAccepts = (message: string): boolean =>
  /^\s*\w*[.!]?\s*$/.test(message) || (message.length <= 160 && ACCEPTS.test(message) && !ASKS_FOR_MORE.test(message));
