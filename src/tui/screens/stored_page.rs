//! A page that a job writes from the store. One job runs at a time, and the old page stays until the new one is there.

use crate::engine::Archive;
use crate::tui::action::Landmark;
use crate::tui::job::JobHandle;
use crate::tui::state::State;
use crate::tui::widgets::block::Block;
use crate::tui::widgets::pager::Pager;

/// `K` says what the page is about.
pub struct StoredPage<K> {
    pub pager: Pager,
    asked: Option<K>,
    job: Option<JobHandle<Vec<Block>>>,
}

impl<K> Default for StoredPage<K> {
    fn default() -> Self {
        Self { pager: Pager::default(), asked: None, job: None }
    }
}

impl<K: PartialEq + Clone + Send + 'static> StoredPage<K> {
    /// Takes a page that has arrived, and has `write` make another if that one is not about `key`.
    pub fn refresh(&mut self, key: K, write: fn(&K, &Archive) -> Vec<Block>, state: &mut State) {
        if let Some(blocks) = self.job.as_mut().and_then(JobHandle::receive) {
            self.pager = Pager::new(blocks);
            self.pager.opening = Some(Landmark::Match);
            self.job = None;
        }
        if self.job.is_none() && self.asked.as_ref() != Some(&key) {
            self.asked = Some(key.clone());
            self.job = Some(state.start(move |archive| write(&key, archive)));
        }
    }
}
