// A pane of lines. It draws only those near its window, so a function's size does not matter.

const ROW = 18;
const MARGIN = 400;

/** The only way in which the page makes an element, so that a name is only ever text. */
function element(parent, tag, className = '', text = '', box = {}) {
  const made = parent.appendChild(document.createElement(tag));
  if (className) made.className = className;
  made.textContent = text;
  for (const side in box) made.style[side] = `${box[side]}px`;
  return made;
}

/** What clicking a token may select, the likeliest first. */
function choicesOf(token) {
  const [kind, text, first, second] = typeof token === 'string' ? [] : token;
  switch (kind) {
    case 'd': case 'u': return [{ value: first }];
    case 'r': return [first, second].filter(value => value !== null).map(value => ({ value }));
    case 'l': case 't': return [first === undefined ? { label: text } : { block: first, name: text }];
    case 'o': return first === null ? [] : [{ origin: first, name: text }];
    case 'c': return text.startsWith('@') ? [{ label: text.slice(1) }] : [];
    default: return [];
  }
}

function isMention(token, { value, owner, block, label }) {
  switch (kindOf(token)) {
    case 'd': case 'u': return token[2] === value;
    case 'r': return token[2] === owner || token[3] === owner;
    case 'l': case 't': return token[2] === undefined ? token[1] === label : token[2] === block;
    case 'c': return label !== undefined && token[1] === `@${label}`;
    default: return false;
  }
}

const isSame = (a, b) =>
  ['value', 'block', 'label'].every(key => a[key] === b[key]) && (a.value !== undefined || a.origin === b.origin);

class Pane {
  /** The line that the keys move from, and the index among its choices. */
  cursor = { row: -1, choice: 0 };
  drawn = { from: 0, to: 0, rows: [], tokens: [] };
  /** The height of what stays in view above the lines. */
  headroom = 0;

  /** `app` has the model and the selection. */
  constructor(app, parent, name, rows) {
    Object.assign(this, { app, rows });
    this.scroller = element(parent, 'div', 'pane');
    Object.assign(this.scroller, { tabIndex: 0, ariaLabel: name, role: 'group' });
    this.sheet = element(this.scroller, 'div', 'sheet', '', { height: rows.length * ROW });
    this.columns = rows.reduce((most, row) => Math.max(most, row.text.length), 0) + 3;
    this.sheet.style.width = `${this.columns}ch`;
    this.lines = element(this.sheet, 'div', 'lines');
    this.scroller.onscroll = () => this.draw();
    this.lines.onclick = event => this.click(event.target);
    this.lines.ondblclick = () => this.follow();
  }

  window() {
    const { scrollTop, clientHeight } = this.scroller;
    return [Math.ceil(scrollTop / ROW), Math.floor((scrollTop + clientHeight - this.headroom) / ROW)];
  }

  draw() {
    const [top, bottom] = this.window();
    const isDrawn = this.drawn.from < Math.max(top, 1) && Math.min(bottom + 1, this.rows.length) <= this.drawn.to;
    if (isDrawn || !this.scroller.clientHeight) return;
    const [from, to] = [Math.max(0, top - MARGIN), Math.min(this.rows.length, bottom + MARGIN)];
    this.drawn = { from, to, rows: [], tokens: [] };
    this.lines.replaceChildren();
    this.lines.style.top = `${from * ROW}px`;
    this.rows.slice(from, to).forEach(row => this.drawRow(row));
    this.drawBeside(from, to);
    this.paint();
  }

  drawRow({ tokens, style, title }) {
    const line = element(this.lines, 'div', `row ${style ?? ''}`);
    if (title) line.title = title;
    this.drawn.rows.push(line);
    for (const token of tokens) {
      if (typeof token === 'string') {
        line.append(token);
        continue;
      }
      const values = choicesOf(token).map(choice => choice.value).filter(value => value !== undefined);
      const span = element(line, 'span', `${token[0]} ${values.length ? this.app.model.colour(values[0]) : ''}`, token[1]);
      if (token[0] === 'r') span.title = values.map(value => this.app.model.name(value)).join(' ← ');
      this.drawn.tokens.push([span, token]);
    }
  }

  drawBeside() {}

  paint() {
    const { selection } = this.app;
    for (const [span, token] of this.drawn.tokens) span.classList.toggle('selected', isMention(token, selection));
    this.drawn.rows.forEach((line, offset) => {
      const row = this.drawn.from + offset;
      line.classList.toggle('lit', this.isLit(this.rows[row]));
      line.classList.toggle('cursor', row === this.cursor.row);
    });
  }

  isLit(row) {
    return row.origin !== undefined && row.origin === this.app.selection.origin;
  }

  /** The rows that mention the selection, or else those that come from its operation. */
  hits() {
    const where = test => this.rows.flatMap((row, number) => (test(row) ? [number] : []));
    const mentions = where(row => row.tokens.some(token => isMention(token, this.app.selection)));
    return mentions.length ? mentions : where(row => this.isLit(row));
  }

  /** Brings the selection into view, and returns how many rows have it. */
  reveal() {
    const [hits, [top, bottom]] = [this.hits(), this.window()];
    const isInView = row => top <= row && row < top + (bottom - top) * 0.8;
    if (hits.length && !hits.some(isInView)) this.scrollTo(hits[0], (bottom - top) / 4);
    return hits.length;
  }

  /** Leaves so many rows above this one. */
  scrollTo(row, above) {
    this.scroller.scrollTop = (row - Math.floor(above)) * ROW;
    this.draw();
  }

  /** Scrolls only if the row is at an edge or beyond, and then as little as it can unless it `leaps`. */
  show(row, leaps) {
    const [top, bottom] = this.window();
    if (top < row && row < bottom - 1) return;
    this.scrollTo(row, leaps ? (bottom - top) / 3 : row <= top ? 1 : bottom - top - 2);
  }

  choices(row) {
    return this.rows[row].tokens.flatMap(choicesOf);
  }

  moveTo(row, choice = 0, selection = this.choices(row)[choice] ?? {}) {
    this.cursor = { row, choice };
    this.app.select(selection, this);
  }

  click(target) {
    const row = this.drawn.rows.indexOf(target.closest('.row'));
    if (row < 0 || !getSelection().isCollapsed) return;
    const { tokens, origin } = this.rows[this.drawn.from + row];
    const token = this.drawn.tokens.find(([span]) => span === target)?.[1] ?? '';
    const own = choicesOf(token);
    if (!own.length) return this.moveTo(this.drawn.from + row, 0, { origin: origin ?? undefined });
    // Another click on an operand that is read and then written selects its other value.
    const next = (own.findIndex(choice => isSame(choice, this.app.selection)) + 1) % own.length;
    this.moveTo(this.drawn.from + row, tokens.slice(0, tokens.indexOf(token)).flatMap(choicesOf).length + next);
  }

  moveDown(rows) {
    const from = this.cursor.row < 0 ? this.window()[0] - 1 : this.cursor.row;
    const row = Math.max(0, Math.min(this.rows.length - 1, from + rows));
    this.show(row);
    this.moveTo(row);
  }

  moveRight(steps) {
    if (this.cursor.row < 0) return this.moveDown(1);
    const count = this.choices(this.cursor.row).length;
    if (count) this.moveTo(this.cursor.row, (this.cursor.choice + steps + count) % count);
  }

  /** Moves the cursor, and keeps the selection. */
  visit(row) {
    if (row === undefined || row < 0) return;
    this.show(row, true);
    const choice = this.choices(row).findIndex(choice => isSame(choice, this.app.selection));
    this.moveTo(row, Math.max(choice, 0), this.app.selection);
  }

  moveToMention(direction) {
    const hits = direction > 0 ? this.hits() : this.hits().reverse();
    this.visit(hits.find(row => (row - this.cursor.row) * direction > 0) ?? hits[0]);
  }

  follow() {
    const { selection } = this.app;
    if (this.app.openNamed(selection.label)) return;
    const defines = token =>
      (kindOf(token) === 'r' ? token[2] === selection.owner : /[dl]/.test(kindOf(token)) && isMention(token, selection));
    this.visit(this.rows.findIndex(row => row.tokens.some(defines)));
  }
}
