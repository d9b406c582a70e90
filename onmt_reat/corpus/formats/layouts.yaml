# Products' layouts, in the form that docs/formats.md gives for --layout. The first that fits is
# taken. What a layout does not name is found by its usual name, and the usual flags still apply.

- name: Intercom
  has: [part_type, body]
  kind: desk
  speaker: [author.id, author_id]
  team: &admin {author.type: [admin]}
  customer: &not_admin {author.type: [user, lead, contact]}
  private: {part_type: [note, note_and_reopen, note_and_unsnooze]}
  system: {part_type: {not: [comment, assignment, close, open, away_mode_assignment, snoozed]}}
  automatic: &bot {author.type: [bot, team], author.from_ai_agent: [true]}

- name: Intercom
  has: [delivered_as, body]
  kind: desk
  opening: true
  speaker: author.id
  team: *admin
  customer: *not_admin
  automatic: *bot

- name: Freshdesk
  has: [description_text, requester_id]
  kind: desk
  opening: true
  conversation: id
  speaker: requester_id
  text: description_text
  team: {source: [10]} # An outbound e-mail.
  customer: {requester_id: any}

- name: Freshdesk
  has: [incoming, private, ticket_id]
  kind: desk
  text: [body_text, body]
  system: {source: [7, 15]} # A survey, and a summary.
  forwarded: {source: [8]}

- name: Chatwoot
  has: [message_type, private, content]
  kind: desk
  parent: content_attributes.in_reply_to
  team: {message_type: [1, outgoing]}
  customer: {message_type: [0, incoming]}
  system: {message_type: [2, activity]}
  automatic:
    message_type: [3, template]
    sender.type: &bots [agent_bot, captain_assistant]
    sender_type: *bots
    content_attributes.automation_rule_id: any
  deleted: {content_attributes.deleted: [true]}

- name: Help Scout
  has: [createdBy.type, type, createdAt]
  kind: desk
  speaker: [createdBy.id, createdBy.email]
  speaker_name: [createdBy.email, createdBy.first]
  text: body
  team: {createdBy.type: [user]}
  customer: {createdBy.type: [customer]}
  private: {type: [note, phone]}
  forwarded: {type: [forwardparent, forwardchild]}
  deleted: {state: [draft, hidden, review, underreview]}

- name: HubSpot
  has: [conversationsThreadId, type, createdBy]
  kind: desk
  conversation: conversationsThreadId
  text: [text, richText]
  parent: []
  private: {type: [COMMENT]}
  system: {type: {not: [MESSAGE, COMMENT]}}

- name: osTicket
  has: [thread_id, poster, type, body]
  kind: desk
  speaker: poster
  parent: []
  team: {type: [R]}
  customer: {type: [M]}
  private: {type: [N]}

- name: Zendesk
  has: [public, body]
  kind: desk
  text: [body, plain_body, html_body]

- name: Salesforce
  has: [CommentBody, ParentId]
  kind: desk
  conversation: ParentId
  parent: []
  private: {IsPublished: {not: [true]}}

- name: Discord
  has: [author.discriminator, content]
  kind: channel
  markup: plain
  speaker: author.id
  speaker_name: [author.name, author.username]
  parent: [reference.messageId, message_reference.message_id]
  system: {type: {not: [Default, Reply, 0, 19]}}
  automatic: {author.isBot: [true], author.bot: [true]}

- name: Discord
  has: [AuthorID, Author, Date, Content, Attachments]
  kind: channel
  markup: plain
  system: {Content: [Pinned a message, Joined the server, Started a thread]}

- name: Telegram
  has: [from_id, date, text, type]
  kind: channel
  markup: plain
  speaker: from_id
  speaker_name: from
  time: [date_unixtime, date]
  forwarded: {forwarded_from: any}

- name: Telegram
  has: [action, date, type, text]
  kind: channel
  system: {action: any}

- name: Messenger or Instagram
  has: [sender_name, timestamp_ms]
  kind: channel
  markup: meta
  text: content
  system: {call_duration: any, users: any, type: [Call, Subscribe, Unsubscribe]}
  deleted: {is_unsent: [true]}
  notices:
    - '.{1,60} (sent an attachment|missed your call|left the group|joined the group)\.'
    - '.{1,60} (named the group|changed the group photo).*'
    - '(.{1,60} )?([Rr]eacted \S+ to your message|[Ll]iked a message)'
    - 'You are now connected on Messenger\.?'

- name: Slack
  has: [ts, type, text]
  kind: channel
  markup: slack
  speaker: [user, username]
  speaker_name: [user_profile.real_name, user_profile.name]
  id: ts
  time: ts
  thread: thread_ts
  conversation: [channel, channel_id]
  system: {subtype: {not: ["", bot_message, file_share, thread_broadcast, me_message]}}
  automatic: {bot_id: any, subtype: [bot_message], user: [USLACKBOT]}

- name: Twitter
  has: [tweet_id, in_response_to_tweet_id]
  kind: forum
  markup: tweet

- name: ConvoKit
  has: [reply_to, speaker, conversation_id, vectors]
  kind: forum
  markup: plain

- name: ConvoKit
  has: [reply_to, user, root]
  kind: forum
  markup: plain
  conversation: root

- name: Reddit
  has: [link_id, parent_id, body]
  kind: forum
  markup: html
  conversation: link_id
  deleted: {body: ["[deleted]", "[removed]"]}
  automatic: {author: [AutoModerator]}

- name: EmpatheticDialogues
  has: [conv_id, utterance_idx, speaker_idx, utterance]
  kind: peers
  markup: comma

- name: Schema-Guided Dialogue
  has: [frames, speaker, utterance]
  team: {speaker: [system]}
  customer: {speaker: [user]}
