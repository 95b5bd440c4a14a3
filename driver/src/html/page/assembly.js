// The assembly, with a lane for each root.

const ROOT_LANE = 16;
/** More lanes than this would push the instructions out of view, so they go to their right. */
const MOST_LANES_ON_LEFT = 14;

class AssemblyPane extends Pane {
  bars = [];

  constructor(app, parent) {
    super(app, parent, 'assembly', app.model.rows);
    const { roots } = app.model;
    const [width, isLeft] = [roots.length * ROOT_LANE + 4, roots.length <= MOST_LANES_ON_LEFT];
    const whole = this.rows.filter(row => row.inst !== undefined || row.style === 'note');
    const widest = whole.reduce((most, row) => Math.max(most, row.text.length), 0);
    this.scroller.classList.toggle('lanes-right', !isLeft);
    const left = isLeft ? '4px' : `${widest + 2}ch`;
    this.scroller.style.setProperty('--lanes-left', left);
    this.scroller.style.setProperty('--lanes-width', `${width}px`);
    this.scroller.style.setProperty('--indent', `${isLeft ? width : 0}px`);
    this.sheet.style.width = `max(var(--indent) + ${this.columns}ch, ${left} + ${width}px)`;
    this.lanes = element(this.sheet, 'div', 'lanes');
    if (!roots.length) return;

    this.headroom = 10 + 7 * roots.reduce((most, root) => Math.max(most, root.name.length), 0);
    const head = element(this.scroller, 'div', 'lane-names', '', { height: this.headroom });
    head.style.width = this.sheet.style.width;
    for (const { name } of roots) element(head, 'span', '', name);
    this.scroller.prepend(head);
  }

  drawBeside(from, to) {
    const { model } = this.app;
    this.lanes.replaceChildren();
    this.bars = [];
    model.roots.forEach(({ name, bars }, lane) => {
      for (const [start, end, value, [kind, untracked, isPinned]] of bars) {
        const [top, bottom] = [Math.max(from, model.insts[start].first), Math.min(to, model.insts[end - 1].row + 1)];
        if (top >= bottom) continue;
        const box = { left: lane * ROOT_LANE, top: top * ROW, height: (bottom - top) * ROW - 1 };
        const bar = element(this.lanes, 'div', `root ${kind} ${untracked ? 'untracked' : ''}`, kind[0].toUpperCase(), box);
        const what = untracked ? `${untracked} untracked from here${isPinned ? ', pinned' : ''}`
          : value === undefined ? 'read only by a move that nothing needs' : model.name(value);
        bar.title = `${name} ${kind}: ${what}`;
        if (value === undefined) continue;
        bar.onclick = () => this.app.select({ value }, this);
        this.bars.push([bar, value]);
      }
    });
  }

  paint() {
    super.paint();
    for (const [bar, value] of this.bars) bar.classList.toggle('selected', value === this.app.selection.owner);
  }
}
